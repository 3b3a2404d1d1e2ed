"""What the full line reads of x, and how its predictions reach the rest of the fit."""

from dataclasses import replace

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells.matrices import dense
from fewpair.model.columns import Layout, NumberColumn, Transform
from fewpair.training.data.limits import line_fits
from fewpair.training.data.selection import WIDE
from fewpair.training.preprocess.encoder import encode_all, fit_encoder
from fewpair.training.preprocess.problem import LineFit, Problem
from fewpair.training.stats.ridge import Affine


def line_inputs(problem: Problem) -> Floats | None:
    """[row, input]: x's whole block, or else its features. None if the fit needs no such line."""
    if problem.followed is not None:
        return None
    if reduced := problem.line_on_block:
        cells = dense(reduced.reduction.prepared(problem.pooled_x.block)[0])
        return ((cells - reduced.reduction.centre) / reduced.units).astype(np.float32)
    wanted = problem.y.width > WIDE and line_fits(problem.x.width, problem.y.width)
    return problem.features if wanted else None


def with_line(problem: Problem, line: LineFit, inputs: Floats) -> Problem:
    """`line` gives the user's y. The problem's own gives the y that is fitted, from features."""
    if wide := problem.wide_y:
        centre, matrix = wide.low_rank.centre, wide.low_rank.projection
        line = LineFit(
            Affine(line.whole.weights @ matrix, (line.whole.intercepts - centre) @ matrix),
            (line.out_of_fold - centre) @ matrix,
            (line.pairs_alone - centre) @ matrix,
        )
    if problem.line_on_block:
        return _as_features(problem, line, inputs)
    return replace(problem, line=line)


def _as_features(problem: Problem, line: LineFit, inputs: Floats) -> Problem:
    """The block's components can't give the line's predictions, so those join the components.

    A pair's are out of fold.
    """
    reduced, pooled = problem.line_on_block, problem.pooled_x
    assert reduced
    whole, columns = line.whole, list(problem.x.columns)
    values = inputs @ whole.weights
    values[: problem.pairs] = line.out_of_fold - whole.intercepts
    first = len(reduced.names) - len(reduced.block)
    values[np.isnan(pooled.cells[:, first])] = np.nan
    added = [
        NumberColumn(
            name=f"predicted {at + 1}",
            transform=Transform(centre=-intercept, scale=1.0),
            span=(np.nanmin(own), np.nanmax(own)),
        )
        for at, (own, intercept) in enumerate(zip(values.T, whole.intercepts, strict=True))
    ]
    layout = Layout([*columns[:first], *added, *columns[first:]])
    cells = np.c_[pooled.cells[:, :first], values, pooled.cells[:, first:]]
    encoder = fit_encoder(layout, cells, problem.pairs, problem.rng("encoder"))
    features, unusual = encode_all(encoder, cells)
    chosen = layout.owners[:, None] == first + np.arange(len(added))
    axes = np.c_[whole.weights / reduced.units[:, None], reduced.reduction.axes]
    return replace(
        problem,
        encoder=encoder,
        features=features,
        unusual=unusual,
        reduced_x=replace(reduced, reduction=replace(reduced.reduction, axes=axes)),
        line=replace(line, whole=Affine(chosen * 1.0, np.zeros(len(added)))),
    )
