"""The report's opening words: how much x tells of y, and for which rows that holds."""

from datetime import datetime

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells.text import quoted
from fewpair.model.cells.zones import zone_of
from fewpair.training.data.rows import Data
from fewpair.training.preprocess.problem import Problem
from fewpair.training.report.contents import Skill
from fewpair.training.scale.noise import rounded_outwards
from fewpair.training.stats.scores import Scores

_NAMED_RANGES = 3
_OPENINGS = {
    "gain": "x tells about y",
    "unconfirmed": "Too few pairs to confirm a gain from x, or to rule one out",
    "no gain": "No gain from x",
}


def verdict(
    problem: Problem, skill: Skill | None, scores: Scores | None, flagged: float | None
) -> str:
    """`flagged` is the share of the unpaired x that the model flags."""
    if skill is None or scores is None:
        return "No pairs were held out, so nothing here says how good the fit is."
    assert skill.outcome and skill.ridge_gain is not None
    opening = _OPENINGS[skill.outcome]
    if skill.learned and skill.gain < 2 * skill.error:
        opening = "x tells about some columns of y, but little of y as a whole"
    sentences = [
        f"{opening}: on held-out pairs, the error is {_change(skill.gain)} than with no knowledge "
        f"of x (standard error {skill.error:.1%}).",
        f"With plain ridge regression it is {_change(skill.ridge_gain)}.",
    ]
    if scores.coverage90 is not None:
        sentences.append(f"90% intervals cover {scores.coverage90:.0%} of the held-out numbers.")
    return " ".join(
        filter(None, [*sentences, _period(problem.data, problem), _ranges(problem, flagged)])
    )


def _change(gain: float) -> str:
    return f"{_share(abs(gain))} {'lower' if gain >= 0 else 'higher'}"


def _share(share: float) -> str:
    """Never rounded to none or to all, unless it is."""
    shown = f"{share:.0%}"
    return {"0%": "under 1%", "100%": "over 99%"}.get(shown, shown) if 0 < share < 1 else shown


def _period(data: Data, problem: Problem) -> str:
    if not problem.folds.time_ordered:
        return ""
    if data.times is None:
        period = "the pairs look like a time series: neighbouring rows have similar errors"
    elif data.clock.dated:
        zone = zone_of(data.clock.zone or "UTC")
        ends = (datetime.fromtimestamp(each, zone) for each in (data.times.min(), data.times.max()))
        period = " to ".join(dict.fromkeys(f"{each:%Y-%m-%d}" for each in ends))
    else:
        period = f"{quoted(data.clock.column or 'time')} {_span(*_ends(data.times))}"
    return (
        f"These scores are for the pairs' period only ({period}): drift since then can't be "
        "learned from them, and can make later answers worse."
    )


def _ranges(problem: Problem, flagged: float | None) -> str:
    """Names the columns in which the most unpaired rows lie beyond the pairs."""
    data, numbers = problem.data, problem.x.numbers
    # The range of a wide block's component would tell a reader nothing.
    outside_block = len(data.x.names) - len(data.x.scales)
    columns = [at for at in numbers.at.tolist() if at < outside_block]
    paired, unpaired = np.split(data.x.cells[:, columns], [data.pairs])
    low, high = _ends(paired)
    beyond = (unpaired < low) | (unpaired > high)
    named = np.sort(np.argsort(-beyond.sum(axis=0), kind="stable")[:_NAMED_RANGES])
    ranges = [f"{data.x.names[columns[at]][:60]} {_span(low[at], high[at])}" for at in named]
    ranges += ["…"] * (numbers.width > len(named) > 0)
    sentence = "The scores are for x like the pairs'" + f" ({', '.join(ranges)})" * bool(ranges)
    if flagged is None:
        return f"{sentence}; rows far from those are flagged as unfamiliar."
    outside = f"{_share(beyond[:, named].any(axis=1).mean())} lies outside the named ranges, and "
    return (
        f"{sentence}. Of the unpaired x, {outside * bool(ranges)}{_share(flagged)} is far enough "
        "from the pairs to be flagged as unfamiliar."
    )


def _ends(values: Floats) -> tuple[Floats, Floats]:
    return rounded_outwards(np.fmin.reduce(values), np.fmax.reduce(values))


def _span(low: Floats, high: Floats) -> str:
    return f"from {low + 0.0:.12g} to {high + 0.0:.12g}"
