"""How much x tells of y: the model's held-out energy score against that of ignoring x."""

import numpy as np
from scipy.special import stdtrit

from fewpair.model.arrays import Floats
from fewpair.training.export.solution import HeldOut
from fewpair.training.preprocess.problem import Problem
from fewpair.training.report.baselines import ignoring_x
from fewpair.training.report.contents import Outcome, Skill
from fewpair.training.stats.scores import column_scale, energy_by_cell, energy_by_row

_FALSE_ALARM = 0.005  # for y as a whole, and again for its columns together
_WORTH_HAVING = 0.05
_LEAST_VARIED = 15


def skill_of(problem: Problem, held: HeldOut, ridge: Floats, served_ratio: float = 1.0) -> Skill:
    """`ridge` is that baseline's draws. The served model's energy is `served_ratio` of `held`'s."""
    y, is_label = problem.users_y.observed[held.pairs], problem.users_y.y.is_label
    blind, counts = ignoring_x(problem, held)
    # Draws from so few rows score worse by this much than draws from their population would.
    unfair, scale = 1 + 1 / counts[:, None], column_scale(y, is_label)
    ours, theirs, by_ridge = (
        energy_by_row(e, y, scale)[:, None] for e in (held.draws, blind, ridge)
    )
    if theirs.mean() <= 0:
        return Skill(gain=0.0, error=0.0, learned=False, outcome="no gain", ridge_gain=0.0)
    freedom = max(len(np.unique(problem.folds.samples[held.pairs])) - 1, 1)
    [gain], [error] = _gains(served_ratio * ours, theirs / unfair, freedom)
    [ridge_gain], _ = _gains(by_ridge, theirs / unfair, freedom)
    learned = gain > stdtrit(freedom, 1 - _FALSE_ALARM) * error
    # Among many columns that x says nothing of, one that it does would be lost in the whole.
    varied = np.flatnonzero(list(map(_varies, y.T)))
    if y.shape[1] > 1 and len(varied):
        ours, theirs = (energy_by_cell(e, y, is_label)[:, varied] for e in (held.draws, blind))
        gains, errors = _gains(served_ratio * ours, theirs / unfair, freedom)
        learned |= (gains > stdtrit(freedom, 1 - _FALSE_ALARM / len(varied)) * errors).any()
    ruled_out = len(varied) and gain + 2 * error < _WORTH_HAVING
    outcome: Outcome = "no gain" if ruled_out else "unconfirmed"
    return Skill(
        gain=gain,
        error=error,
        learned=bool(learned),
        outcome="gain" if learned else outcome,
        ridge_gain=ridge_gain,
    )


def _gains(ours: Floats, theirs: Floats, freedom: int) -> tuple[Floats, Floats]:
    """From scores [pair, column]: the share by which ours are lower, and its standard error."""
    usual = theirs.mean(axis=0) + 1e-300
    gains = 1 - ours.mean(axis=0) / usual
    return gains, (ours - (1 - gains) * theirs).std(axis=0) / np.sqrt(freedom) / usual


def _varies(values: Floats) -> bool:
    """Whether enough cells differ from the commonest for a standard error to hold."""
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    return bool(counts.sum() - counts.max(initial=0) >= _LEAST_VARIED)
