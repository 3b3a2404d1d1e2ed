"""Prepares data of which a side may be an image.

Pixels are not columns to transform, check or report on one by one. So an image's leading principal
components stand in for it wherever the tables' own code is used, and its pixels are only scaled.
"""

from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.columns import Layout, NumberColumn, Outcomes, Transform
from fewpair.model.errors import InputError
from fewpair.model.inputs.encoding import Encoder
from fewpair.training.data.limits import image_shape
from fewpair.training.data.options import Options
from fewpair.training.data.rows import Data, Side
from fewpair.training.export.model_file import with_report
from fewpair.training.export.solution import Solution
from fewpair.training.preprocess.encoder import fit_factors
from fewpair.training.preprocess.outliers import without_outliers
from fewpair.training.preprocess.problem import Problem
from fewpair.training.preprocess.repeats import without_copies
from fewpair.training.preprocess.steps import encoded
from fewpair.training.report.assess import flagged_share, report_on
from fewpair.training.report.grid import sample_grid
from fewpair.training.report.result import Fit
from fewpair.training.stats.pca import leading_axes

_COMPONENTS = 16
_PIXEL = Transform(centre=0.5, scale=0.5)
# Resizing rings a little beyond the range.
_SLACK = 0.25

Shape = tuple[int, int, int] | None


@dataclass(frozen=True)
class Prepared:
    problem: Problem
    x_shape: Shape
    y_shape: Shape
    # The same with components in place of images, and the map from y pixels to theirs.
    brief: Problem
    y_axes: Floats | None

    def assessed(self, solution: Solution) -> Fit:
        held, problem = solution.held_out, self.problem
        assert held
        scored = held if self.y_axes is None else replace(held, draws=held.draws @ self.y_axes.T)
        report = report_on(self.brief, solution, scored, flagged_share(problem, solution))
        if self.y_axes is not None:
            note = (
                f"The scores are of the y images' {len(self.y_axes)} leading principal components."
            )
            report = report.model_copy(update={"columns": [], "notes": [*report.notes, note]})
        model = with_report(solution.model, report.model_dump(mode="json"))
        return Fit(model, report, problem, held, sample_grid(problem.data, model.manifest, held))


def prepare_images(data: Data, options: Options) -> Prepared:
    """For two tables, this is their problem with no side reduced."""
    rng = np.random.default_rng(options.seed)
    x_shape, y_shape = (image_shape(side.tables, side.names) for side in (data.x, data.y))
    brief_x, _ = _brief(data.x, "x", rng) if x_shape else (data.x, None)
    brief_y, y_axes = _brief(data.y, "y", rng) if y_shape else (data.y, None)
    kept, outliers = without_outliers(without_copies(replace(data, x=brief_x, y=brief_y)))
    brief = replace(encoded(kept, options, rng), outliers=outliers)
    data = replace(kept, x=_following(data.x, kept.x), y=_following(data.y, kept.y))
    problem = replace(brief, data=data)
    if x_shape:
        pixels = [NumberColumn(name=name, transform=_PIXEL, span=(0, 1)) for name in data.x.names]
        features = _scaled(data.x.cells)
        encoder = Encoder(Layout(pixels), fit_factors(features, rng)[0])
        unusual = np.zeros(len(features), bool)
        problem = replace(problem, encoder=encoder, features=features, unusual=unusual)
    if y_shape:
        y = Outcomes(
            [NumberColumn(name=name, transform=_PIXEL, low=0, high=1) for name in data.y.names]
        )
        problem = replace(problem, y=y, transformed=_scaled(data.y.cells), observed=data.y.cells)
    return Prepared(problem, x_shape, y_shape, brief, y_axes)


def _brief(side: Side, field: str, rng: np.random.Generator) -> tuple[Side, Floats]:
    """The side as its leading principal components, and their axes."""
    faults = ~((side.cells >= -_SLACK) & (side.cells <= 1 + _SLACK))
    if faults.any():
        row, column = divmod(int(faults.argmax()), len(side.names))
        raise InputError(
            f"{side.place(row)} has a pixel of {side.cells[row, column]:g}: give whole images, "
            "as floats in [0, 1] or as uint8",
            field=field,
            column=side.names[column],
        )
    pixels = side.cells.astype(np.float32)
    pixels -= pixels.mean(axis=0)
    axes = leading_axes(pixels, min(_COMPONENTS, max(1, len(pixels) // 4)), rng)
    names = [f"{field} component {index + 1}" for index in range(len(axes))]
    return replace(side, names=names, spellings={}, cells=side.cells @ axes.T), axes


def _following(side: Side, stand_in: Side) -> Side:
    """The rows that the stand-in has, in its order."""
    if np.array_equal(side.origins, stand_in.origins):
        return side
    keys, wanted = (each.origins @ [2**32, 1] for each in (side, stand_in))
    order = keys.argsort()
    return side.take(order[keys[order].searchsorted(wanted)])


def _scaled(cells: Floats) -> Floats:
    return (2 * cells.astype(np.float32) - 1).clip(-1, 1)
