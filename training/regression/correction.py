"""The start for two instruments that measure the same things."""

from fewpair.model.arrays import Floats
from fewpair.model.inputs.encoding import FEATURE_LIMIT
from fewpair.training.preprocess.problem import Problem
from fewpair.training.regression.start import Examples, Predictor, Start, cross_fit
from fewpair.training.stats.ridge import fit_ridge

_CLEARLY_BETTER = 0.9  # in squared error


def corrections(examples: Examples, problem: Problem, lines: list[Start]) -> list[Start]:
    """y as x plus a ridge on their difference, if the two sides may measure the same things."""
    x, y = problem.x.numbers, problem.y.numbers
    if x.width != y.width or problem.y.has_spare or problem.one_scale:
        return []

    def as_y(rows: Floats) -> Floats:
        return y.encode(x.transforms.inverse(rows[:, : x.width])).clip(
            -FEATURE_LIMIT, FEATURE_LIMIT
        )

    def fit(rows: Floats, u: Floats, block: int | None) -> Predictor:
        correction = fit_ridge(rows, u - as_y(rows))
        return lambda asked: as_y(asked) + correction(asked)

    start = cross_fit(fit, examples)
    ours, *theirs = (problem.squared_errors(each.held_out).mean() for each in (start, *lines))
    # Only a clear gain, or columns that happen to be alike would make the fit depend on units.
    return [start] if ours < _CLEARLY_BETTER * min(theirs) else []
