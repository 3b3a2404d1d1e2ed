"""The ensemble: several mixtures about the mean, weighed by held-out pairs."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fewpair.model.arrays import Floats, log_sum_exp
from fewpair.model.mixture.mixture import Mixture, Part, Stretch
from fewpair.training.export.solution import HeldOut
from fewpair.training.export.summaries import SettingReport
from fewpair.training.mixture.completion import Completed, completed
from fewpair.training.mixture.configurations import Configuration, configurations_for
from fewpair.training.mixture.member import Context, Member, fit_member
from fewpair.training.mixture.weights import member_weights
from fewpair.training.preprocess.problem import Problem
from fewpair.training.regression.mean import Mean
from fewpair.training.runtime.device import choose_device
from fewpair.training.runtime.stages import UNWATCHED, Stage
from fewpair.training.runtime.tasks import Task, run_tasks, torch_workers
from fewpair.training.scale.scale import Scale
from fewpair.training.stats.scores import column_scale

_MEMBERS_SHARE = 0.9  # of the stage's progress


@dataclass(frozen=True)
class Ensemble:
    mean: Mean
    completed: Completed
    members: list[Member]  # those with weight
    weights: Floats
    held_out: HeldOut
    held_out_pairs_alone: HeldOut | None
    summaries: list[SettingReport]  # of every configuration

    @property
    def scale(self) -> Scale:
        """The one that most of the weight has."""
        is_even = np.array([each.scale.noise is None for each in self.members])
        return self.members[int((is_even == (self.weights @ is_even > 0.5)).argmax())].scale

    def inputs(self, x: Floats, mean: Floats, log_odds: Floats) -> Floats:
        """What the members take. Their mixture lies where y has been seen, so the mean is held
        there, and `stretch` carries the answer on beyond."""
        return np.c_[x, mean.clip(*self.completed.ends), log_odds]

    def stretch(self, scale: Scale, x: Floats, mean: Floats) -> Stretch:
        scales = scale.at(x, mean)
        return Stretch(mean - scales * mean.clip(*self.completed.ends), scales)

    def at(self, x: Floats, mean: Floats, log_odds: Floats) -> Mixture:
        parts: list[Part] = []
        for member, weight in zip(self.members, self.weights, strict=True):
            by_fold = member.parts(
                self.inputs(x, mean, log_odds), self.stretch(member.scale, x, mean)
            )
            parts += [replace(p, gates=p.gates + np.log(weight / len(by_fold))) for p in by_fold]
        return Mixture(tuple(parts))


def fit_ensemble(problem: Problem, mean: Mean, scale: Scale, stage: Stage = UNWATCHED) -> Ensemble:
    x, unpaired_x = problem.sampled_x, problem.sampled_x[problem.pairs :]
    predicted, probabilities = mean.out_of_fold, mean.out_of_fold_probabilities
    if len(unpaired_x):
        predicted = np.r_[predicted, mean.predict(unpaired_x)]
        probabilities = np.r_[probabilities, mean.probabilities(unpaired_x)]
    inputs = np.c_[x, predicted, mean.log_odds(probabilities)]
    device = choose_device(problem.options.device)
    context = Context(problem, completed(problem, mean), inputs, scale, device)

    members = _fitted(context, configurations_for(problem.options), stage.part(0, _MEMBERS_SHARE))
    weights, held_out = _weighed(context, members)
    kept = np.flatnonzero(weights)
    return Ensemble(
        mean,
        context.completed,
        [members[at] for at in kept],
        weights[kept],
        held_out,
        _pairs_alone(context, mean, members, weights, stage.part(_MEMBERS_SHARE, 1)) or held_out,
        [_summary(each, weight, problem) for each, weight in zip(members, weights, strict=True)],
    )


def _fitted(context: Context, configurations: list[Configuration], stage: Stage) -> list[Member]:
    tasks = [
        Task(each.name, 1 + each.steps * each.gates, partial(fit_member, context, each))
        for each in configurations
    ]
    return run_tasks(tasks, stage, torch_workers())


def _weighed(context: Context, members: list[Member]) -> tuple[Floats, HeldOut]:
    """The weights from all pairs, and each pair's prediction under those of the other folds."""
    problem, pairs = context.problem, context.scored_pairs
    observed, draws = problem.observed[pairs], [problem.y.decode(each.draws) for each in members]
    weights = member_weights(
        np.stack([each.log_prob for each in members], axis=1),
        draws,
        observed,
        column_scale(observed, problem.y.is_label),
        problem.folds.training[:, pairs],
    )
    by_pair = weights[problem.folds.of_pair[pairs]]
    uniform = np.random.default_rng(0).random(draws[0].shape[:2])
    source = (uniform[..., None] > by_pair.cumsum(axis=1)[:, None, :-1]).sum(axis=2)
    log_probs = np.stack([each.observed_log_prob for each in members], axis=1)
    return weights[-1], HeldOut(
        pairs,
        np.take_along_axis(np.array(draws), source[None, ..., None], axis=0)[0],
        log_sum_exp(log_probs + np.log(by_pair + 1e-300)),
        np.einsum("pm,mpl->pl", by_pair, [each.probabilities for each in members]),
    )


def _pairs_alone(
    context: Context, mean: Mean, members: list[Member], weights: Floats, stage: Stage
) -> HeldOut | None:
    """The heaviest configuration again, about the mean of the pairs alone, and the plainest.

    What a configuration owes to its own design must not be credited to the unpaired rows.
    """
    problem = context.problem
    if len(problem.users_y.observed) + len(problem.features) == 2 * problem.pairs:
        return None
    odds = mean.log_odds(mean.out_of_fold_probabilities)
    inputs = np.c_[problem.without_line[: problem.pairs], mean.pairs_alone, odds]
    context = replace(context, inputs=inputs)
    twins = [
        replace(each, name=f"{each.name}, pairs alone", uses_unpaired=False)
        for each in (members[at].configuration for at in sorted({0, int(weights.argmax())}))
    ]
    return _weighed(context, _fitted(context, twins, stage))[1]


def _summary(member: Member, weight: float, problem: Problem) -> SettingReport:
    # The curve is of the transformed y.
    offset = -problem.y.log_jacobian(problem.observed[: problem.pairs]).mean()
    curve = [(step, nll + offset) for step, nll in member.curve]
    best_step, nll = min(curve, key=lambda point: point[1], default=(0, None))
    return SettingReport(
        name=member.configuration.name,
        objective=member.configuration.objective,
        uses_unpaired=member.configuration.uses_unpaired,
        weight=weight,
        nll=nll,
        steps=best_step,
        curve=curve,
    )
