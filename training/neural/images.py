"""Prepares data of which a side may be an image.

Pixels are not columns to transform, check or report on one by one. So an image's leading principal
components stand in for it wherever the tables' own code is used, and its pixels are only scaled.
"""

from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.columns import Layout, NumberColumn, Outcomes, Transform
from fewpair.model.errors import InputError
from fewpair.model.file.manifest import Familiar
from fewpair.model.inputs.encoding import Encoder
from fewpair.training.data.limits import image_shape
from fewpair.training.data.rows import Data, Side
from fewpair.training.export.solution import Solution
from fewpair.training.preprocess.outlier_cell import WildCell
from fewpair.training.preprocess.outliers import without_outliers
from fewpair.training.preprocess.problem import Problem, prepare
from fewpair.training.preprocess.repeats import without_copies
from fewpair.training.report.contents import Report
from fewpair.training.report.findings import build_report
from fewpair.training.stats.pca import leading_axes

_COMPONENTS = 16
_PIXEL = Transform(centre=0.5, scale=0.5)
# Resizing rings a little beyond the range.
_SLACK = 0.25
_RADIUS_ROWS = 2000

Shape = tuple[int, int, int] | None


@dataclass(frozen=True)
class Prepared:
    data: Data
    problem: Problem
    x_shape: Shape
    y_shape: Shape
    # The same with components in place of images, and the map from y pixels to theirs.
    brief_data: Data
    brief_problem: Problem
    y_axes: Floats | None
    wild: list[WildCell]

    def report(self, solution: Solution) -> Report:
        held = solution.held_out
        if self.y_axes is None or held is None:
            return build_report(self.brief_data, self.brief_problem, solution, self.wild)
        solution = replace(solution, held_out=replace(held, draws=held.draws @ self.y_axes.T))
        report = build_report(self.brief_data, self.brief_problem, solution, self.wild)
        note = f"The scores are of the y images' {len(self.y_axes)} leading principal components."
        return report.model_copy(update={"columns": [], "notes": [*report.notes, note]})


def prepare_images(data: Data, rng: np.random.Generator) -> Prepared:
    """Like `without_outliers` and `prepare` together, and the same as those for two tables."""
    x_shape, y_shape = (image_shape(side.tables, side.names) for side in (data.x, data.y))
    brief_x, _ = _brief(data.x, "x", rng) if x_shape else (data.x, None)
    brief_y, y_axes = _brief(data.y, "y", rng) if y_shape else (data.y, None)
    brief = replace(data, x=brief_x, y=brief_y)
    brief, wild = without_outliers(without_copies(brief))
    data = replace(brief, x=_following(data.x, brief.x), y=_following(data.y, brief.y))
    problem = brief_problem = prepare(brief, rng)
    if x_shape:
        x = Layout(
            [NumberColumn(name=name, transform=_PIXEL, span=(0, 1)) for name in data.x.names]
        )
        features = _scaled(data.x.cells)
        problem = replace(problem, encoder=_encoder(x, features, rng), features=features)
    if y_shape:
        y = Outcomes(
            [NumberColumn(name=name, transform=_PIXEL, low=0, high=1) for name in data.y.names]
        )
        problem = replace(problem, y=y, transformed=_scaled(data.y.cells), observed=data.y.cells)
    return Prepared(data, problem, x_shape, y_shape, brief, brief_problem, y_axes, wild)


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


def _encoder(layout: Layout, features: Floats, rng: np.random.Generator) -> Encoder:
    """Probabilistic PCA about mid-grey, so the mean image is its first factor."""
    some = features[:: -(-len(features) // _RADIUS_ROWS)]
    count = min(2 * _COMPONENTS, max(1, len(some) // 4))
    axes = leading_axes(some, count, rng)
    variances = np.square(some @ axes.T).mean(axis=0)
    rest = np.square(some).sum(axis=1).mean() - variances.sum()
    noise = max(rest, 0) / max(layout.width - len(axes), 1) + 0.01
    # The last factor keeps the norm below 1, which float32 axes could pass.
    factors = axes.T * np.sqrt(np.maximum(1 - noise / (variances + 0.01), 0)) * (1 - 1e-5)
    radius = Encoder(layout, factors, Familiar(radius=1.0)).distance(some.astype(float)).max()
    radius = float(radius) * (1 + 5 / len(some)) + 1e-6
    return Encoder(layout, factors, Familiar(radius=radius, fade_start=0.5, fade_length=2.0))
