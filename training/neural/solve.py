"""The neural fit from end to end: the proposal, the cost's warm-up, descent and export."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from fewpair.model.arrays import Floats, Integers
from fewpair.model.file.manifest import Chain
from fewpair.model.neural.distribution import NeuralDistribution
from fewpair.model.neural.proposal import Proposal, ProposalParameters
from fewpair.training.data.options import Options
from fewpair.training.export.model_file import assemble
from fewpair.training.export.solution import HeldOut, Solution
from fewpair.training.export.summaries import SettingReport
from fewpair.training.neural.choice import Choice, Trial, choose_cost
from fewpair.training.neural.clusters import fit_clusters
from fewpair.training.neural.contrast import SCALE, WARM_RATE, Examples
from fewpair.training.neural.descent import descend
from fewpair.training.neural.export import compare, export
from fewpair.training.neural.images import Prepared
from fewpair.training.neural.networks import Domain, exact_convolutions, potential
from fewpair.training.neural.recipe import Recipe, recipe_for
from fewpair.training.neural.relation import fit_relations
from fewpair.training.neural.sampler import Sampler
from fewpair.training.preprocess.problem import Problem
from fewpair.training.runtime.monitor import Monitor
from fewpair.training.runtime.stages import stages
from fewpair.training.scale.posterior import fit_posterior
from fewpair.training.stats.pca import leading_axes

_IMAGE_AXES = 100
# Steps on images are far colder than Langevin dynamics proper: they sharpen the proposal.
_IMAGE_STEP, _IMAGE_NOISE = 3.0, 0.005
# The step times the cost's curvature. Beyond this, steps overshoot and spoil the image.
_MAX_GAIN = 20.0
# A step on a table, as a share of the proposal's variance in its narrowest direction.
_TABLE_STEP = 0.05
# With fewer pairs, the descent would only teach the cost those pairs by heart.
_PAIRS_TO_TRAIN_COST = 30
_MAX_COST_RATE = 1e-4
# Of the report's held-out draws: the most pairs, and the draws for each.
_HELD_IMAGES, _HELD_ROWS = (30, 20), (400, 100)


def fit_neural(
    prepared: Prepared, options: Options, device: torch.device, monitor: Monitor
) -> Solution:
    # Layers take their first weights from torch's global generator.
    with torch.random.fork_rng(devices=[]), exact_convolutions():
        torch.default_generator.manual_seed(options.seed)
        return _fit(prepared, options, device, monitor)


def _fit(prepared: Prepared, options: Options, device: torch.device, monitor: Monitor) -> Solution:
    problem, image = prepared.problem, prepared.y_shape is not None
    recipe = recipe_for(options, problem.pairs, image=image)
    rng = np.random.default_rng([options.seed, 2])
    x, y = (
        Domain(torch.as_tensor(rows, dtype=torch.float32, device=device), shape)
        for rows, shape in (
            (problem.features, prepared.x_shape),
            (problem.transformed, prepared.y_shape),
        )
    )
    examples = Examples(x, y, torch.arange(problem.pairs, device=device))
    f = potential(y, recipe.potential_hidden)
    shares = [("start", 100), ("cost", 500), ("langevin", recipe.steps), ("scoring", 100)]
    bar = stages(monitor, shares)

    next(bar)
    untilted, z = _untilted(problem, recipe, image, rng)
    trial = Trial.of(problem.folds.of_pair, len(z), recipe.held_pairs, rng)
    relations = fit_relations(problem.features, z, trial.folds, rng)
    linear = trial.table(
        lambda fold, rows, others: -relations[fold].costs(problem.features[rows], z[others])
    )
    choice = choose_cost(examples, trial, linear, recipe, options.seed, next(bar))
    relations = [relation.scaled(choice.strength) for relation in relations]
    proposals = [replace(untilted, directions=relation.directions) for relation in relations]
    chain = _chain(recipe, choice, Proposal(proposals[-1]), y)

    def sampler(fold: int) -> Sampler:
        """The last is the model itself; the others have the cost of one fold."""
        terms = [(each.terms[fold], each.weight / chain.sharpness) for each in choice.chosen]
        return Sampler(proposals[fold], relations[fold], terms, f, chain, pull=not image)

    trained, cost_rate = sampler(-1), _cost_rate(recipe, choice, problem.pairs)
    history = descend(trained, examples, recipe, cost_rate, options.seed + 1, next(bar))

    next(bar)
    spec, entries = export(trained)
    targets, rng = prepared.brief.targets, problem.rng("posterior")
    posterior = fit_posterior(problem.sampled_x, targets, problem.folds, rng)
    model = assemble(problem, spec, entries, posterior.spec(), posterior.network())
    assert isinstance(model.distribution, NeuralDistribution)
    compare(trained, model.distribution.langevin, problem.features[:16])

    views = [each.view for each in choice.chosen] + ["linear"] * bool(choice.strength)
    setting = SettingReport(
        name=f"neural ({', '.join(views)})",
        objective="inverse-ot",
        steps=recipe.steps,
        curve=history.curve,
    )
    rolled_back = f"Training diverged and was rolled back {history.rollbacks} times."
    return Solution(
        model,
        [setting],
        _held_out(sampler, trial.held, x, problem, *(_HELD_IMAGES if image else _HELD_ROWS)),
        warnings=[f"{rolled_back} Look at the samples."] if history.rollbacks else [],
    )


def _untilted(
    problem: Problem, recipe: Recipe, image: bool, rng: np.random.Generator
) -> tuple[ProposalParameters, Floats]:
    """The proposal without its tilt, and every y in its coordinates."""
    centre = problem.transformed.mean(axis=0)
    centred = problem.transformed - centre
    if image:
        # As many axes as images would let each one be rebuilt from the file.
        axes = leading_axes(centred, min(_IMAGE_AXES, max(1, len(centred) // 3)), rng)
    else:
        axes = np.eye(len(centre))
    z = (centred @ axes.T.astype(centred.dtype)).astype(float)
    clusters = fit_clusters(z, recipe.components, rng)
    mixture = clusters.log_weights, clusters.means, clusters.covariances
    return ProposalParameters(centre.astype(float), axes, *mixture, np.zeros((len(axes), 1))), z


def _chain(recipe: Recipe, choice: Choice, proposal: Proposal, y: Domain) -> Chain:
    steps, candidates = recipe.langevin_steps, recipe.candidates
    if y.shape:
        # The pick takes the cost at its held-out weight; steps this long need it gentler.
        weight = sum(each.weight for each in choice.chosen)
        some = y.rows[-64:]
        curvature = sum(each.weight * each.terms[-1].curvature(some) for each in choice.chosen)
        sharpness = max(1.0, weight / SCALE, _IMAGE_STEP * curvature / _MAX_GAIN)
        return Chain(
            candidates=candidates,
            sharpness=sharpness,
            steps=steps,
            step_size=_IMAGE_STEP,
            noise=_IMAGE_NOISE,
            bound=1.0,
        )
    narrowest = np.linalg.svd(proposal.factors, compute_uv=False)[:, -1] ** 2
    step_size = _TABLE_STEP * float(np.median(narrowest))
    return Chain(
        candidates=candidates,
        steps=steps,
        step_size=step_size,
        noise=np.sqrt(2 * step_size),
        bound=float(y.rows.abs().max()) + 2,
    )


def _cost_rate(recipe: Recipe, choice: Choice, pairs: int) -> float:
    """The descent moves the cost less than the warm-up did, which held-out pairs stopped."""
    if recipe.learning_rate is not None:
        return recipe.learning_rate
    if pairs < _PAIRS_TO_TRAIN_COST:
        return 0.0
    warm_steps = min(each.steps for each in choice.chosen)
    return min(_MAX_COST_RATE, 0.2 * WARM_RATE * warm_steps / recipe.steps)


def _held_out(
    sampler: Callable[[int], Sampler],
    held: list[Integers],
    x: Domain,
    problem: Problem,
    pairs: int,
    draws: int,
) -> HeldOut:
    held = [rows[: pairs // len(held)] for rows in held]
    generator = torch.Generator(x.rows.device).manual_seed(0)
    parts = [
        sampler(fold).sample(x.rows[rows.repeat(draws)], generator)
        for fold, rows in enumerate(held)
    ]
    drawn = torch.cat(parts).unflatten(0, (-1, draws)).cpu().double().numpy()
    return HeldOut(np.concatenate(held), problem.y.decode(drawn), None)
