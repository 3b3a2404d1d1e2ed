"""The report's opening words: how much x tells of y, and for which rows that holds."""

from datetime import UTC, datetime

import numpy as np
from scipy.special import stdtrit

from fewpair.model.arrays import Floats
from fewpair.model.cells.text import quoted
from fewpair.training.data.rows import Data
from fewpair.training.export.solution import HeldOut
from fewpair.training.preprocess.problem import Problem
from fewpair.training.report.contents import Skill
from fewpair.training.stats.scores import Scores, column_scale, energy_by_cell, energy_by_row

_NAMED_RANGES = 3
# Stopping and stacking on the held-out pairs flatter a model of pure noise by about this much.
_FLATTERY = 0.015
_SURE, _COLUMN_ALARM, _LEAST_VARIED = 0.985, 0.01, 15


def skill_of(problem: Problem, held: HeldOut) -> Skill:
    """The model against draws of y that ignore x. Those never come from a pair's own fold."""
    y, rng = problem.observed[held.pairs], np.random.default_rng(0)
    folds = np.r_[problem.folds, np.full(len(problem.observed) - problem.pairs, -1)]
    blind, pooled = np.empty_like(held.draws), np.empty(len(y))
    for fold in np.unique(folds[held.pairs]):
        own = folds[held.pairs] == fold
        others = rng.choice(np.flatnonzero(folds != fold), (own.sum(), blind.shape[1]))
        blind[own], pooled[own] = problem.observed[others], np.count_nonzero(folds != fold)
    for values, own in zip(problem.observed.T, np.moveaxis(blind, 2, 0), strict=True):
        own[np.isnan(own)] = rng.choice(values[~np.isnan(values)], np.isnan(own).sum())
    scale = column_scale(y, problem.y.is_label)
    # One pair's wild draws must not hide what x tells of all the others.
    low, high = np.fmin.reduce(problem.observed), np.fmax.reduce(problem.observed)
    tamed = held.draws.clip(2 * low - high, 2 * high - low)
    # Draws from so few rows score worse by this much than draws from their population would.
    unfair = 1 + 1 / pooled[:, None]
    ours, theirs = (energy_by_row(draws, y, scale)[:, None] for draws in (tamed, blind))
    if theirs.mean() <= 0:
        return Skill(gain=0.0, error=0.0, learned=False)
    freedom = max(len(np.unique(problem.held_out.samples[held.pairs])) - 1, 1)
    [gain], [error] = _gains(ours, theirs / unfair, freedom)
    learned = gain > _FLATTERY + stdtrit(freedom, _SURE) * error
    # Among many columns that x says nothing of, one that it does would be lost in the whole.
    if y.shape[1] > 1 and len(varied := np.flatnonzero(list(map(_varies, y.T)))):
        ours, theirs = (energy_by_cell(e, y, problem.y.is_label)[:, varied] for e in (tamed, blind))
        gains, errors = _gains(ours, theirs / unfair, freedom)
        chance = stdtrit(freedom, 1 - _COLUMN_ALARM / len(varied)) * errors
        learned |= (gains > 2 * _FLATTERY + chance).any()
    return Skill(gain=gain, error=error, learned=bool(learned))


def _gains(ours: Floats, theirs: Floats, freedom: int) -> tuple[Floats, Floats]:
    """From scores [pair, column]: the share by which ours are lower, and its standard error."""
    usual = theirs.mean(axis=0) + 1e-300
    gains = 1 - ours.mean(axis=0) / usual
    return gains, (ours - (1 - gains) * theirs).std(axis=0) / np.sqrt(freedom) / usual


def _varies(values: Floats) -> bool:
    """Whether enough cells differ from the commonest for a standard error to hold."""
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    return bool(counts.sum() - counts.max(initial=0) >= _LEAST_VARIED)


def verdict(data: Data, problem: Problem, skill: Skill | None, scores: Scores | None) -> str:
    if skill is None or scores is None:
        return "No pairs were held out, so nothing here says how good the fit is."
    covered = (
        "" if scores.coverage90 is None else f"90% intervals cover {scores.coverage90:.0%} of them"
    )
    if skill.learned and skill.gain < _FLATTERY:
        opening = (
            "x tells about some columns of y, but little of y as a whole"
            f"{covered and f'; on held-out pairs, {covered}'}."
        )
    elif skill.learned:
        opening = (
            f"x tells about y: on held-out pairs, the error is {min(skill.gain, 0.99):.0%} lower "
            f"than with no knowledge of x{covered and f', and {covered}'}."
        )
    else:
        opening = (
            "x tells nothing of y that these pairs can confirm: on held-out pairs, the model does "
            f"no better than ignoring x, beyond chance{covered and f' ({covered})'}."
        )
    return " ".join(filter(None, [opening, _period(data, problem), _ranges(data, problem)]))


def _period(data: Data, problem: Problem) -> str:
    if not problem.held_out.time_ordered:
        return ""
    if data.times is None:
        period = "the pairs come in a row, and neighbours err alike"
    elif data.time_is_date:
        ends = (datetime.fromtimestamp(each, UTC) for each in (data.times.min(), data.times.max()))
        period = " to ".join(dict.fromkeys(f"{each:%Y-%m-%d}" for each in ends))
    else:
        period = f"{quoted(data.time_name or 'time')} {_rounded_range(data.times)}"
    return (
        f"These scores are for the pairs' period only ({period}): drift since then can't be "
        "learned from them, and can make later answers worse."
    )


def _ranges(data: Data, problem: Problem) -> str:
    """Names the columns in which the most unpaired rows lie beyond the pairs."""
    numbers = problem.x.numbers
    paired, unpaired = np.split(data.x.cells[:, numbers.at], [data.pairs])
    beyond = (unpaired < np.fmin.reduce(paired)) | (unpaired > np.fmax.reduce(paired))
    # The range of a wide block's component would tell a reader nothing.
    ranked = np.argsort(-beyond.sum(axis=0), kind="stable")
    named = sorted([at for at in ranked if numbers.at[at] not in data.x.scales][:_NAMED_RANGES])
    ranges = [f"{numbers.columns[at].name[:60]} {_rounded_range(paired[:, at])}" for at in named]
    more = ", …" if numbers.width > len(named) else ""
    sentence = "They hold for x like the pairs'" + (
        f" ({', '.join(ranges)}{more})" if ranges else ""
    )
    if problem.outside is None:
        return f"{sentence}; other rows are flagged as unfamiliar."
    return f"{sentence}; {problem.outside:.0%} of the unpaired x lies outside that, and is flagged."


def _rounded_range(values: Floats) -> str:
    """Outwards, to about a twentieth of it, so that neither end is a pair's own value."""
    low, high = np.nanmin(values), np.nanmax(values)
    step = 10.0 ** np.floor(np.log10((high - low or abs(high) or 1.0) / 5))
    return (
        f"from {np.floor(low / step) * step + 0.0:.12g} to {np.ceil(high / step) * step + 0.0:.12g}"
    )
