"""The columns of y together, and the points that the mixture is over."""

from collections.abc import Sequence

import numpy as np

from fewpair.model.arrays import Flags, Floats
from fewpair.model.columns.label import LabelColumn
from fewpair.model.columns.number import NumberColumn, Numbers
from fewpair.model.columns.relations import Projection, Relation, linked
from fewpair.model.columns.transforms import Transform

# A y of labels alone gets this column, which is always empty, so that no array has a width of 0.
SPARE = NumberColumn(name="", transform=Transform(centre=0.0, scale=1.0), levels=[0.0])

# A y of length 1 with so many columns is an embedding. They are all linear in u, and a draw's
# length is then so near 1 that rescaling it hardly moves a summary.
EMBEDDING = 32


class Outcomes:
    """A point is u, the `width` transformed numbers, and then each label column's index."""

    def __init__(
        self,
        columns: Sequence[NumberColumn | LabelColumn],
        relations: Sequence[Relation] = (),
        unit_length: bool = False,
    ) -> None:
        self.columns, self.relations, self.unit_length = columns, relations, unit_length
        numbers = {at: each for at, each in enumerate(columns) if isinstance(each, NumberColumn)}
        related = {at for each in relations for at in each.columns}
        # Those whose summaries must come from draws.
        self.related_at = sorted(numbers if unit_length and len(numbers) < EMBEDDING else related)
        self._projections = [Projection(group, numbers) for group in linked(relations)]
        labelled = {at: each for at, each in enumerate(columns) if isinstance(each, LabelColumn)}
        self.labels_at = np.array(list(labelled), np.intp)
        self.sizes = tuple(len(each.categories) for each in labelled.values())
        self.is_label = np.isin(np.arange(len(columns)), self.labels_at)
        self.has_spare = len(labelled) == len(columns)
        self.numbers = Numbers([*columns, *[SPARE] * self.has_spare])
        self.width = self.numbers.width

    def numbers_of(self, values: Floats) -> Floats:
        """[row, column] → [row, number]"""
        if self.has_spare:
            return np.full((len(values), 1), np.nan)
        return values[:, self.numbers.at] if self.sizes else values

    def joined(self, numbers: Floats, labels: Floats) -> Floats:
        """[..., number] and [..., label column] → [..., column]"""
        if self.has_spare or not self.sizes:
            return labels if self.sizes else numbers
        values = np.empty((*numbers.shape[:-1], len(self.columns)))
        values[..., self.numbers.at], values[..., self.labels_at] = numbers, labels
        return values

    def encode(self, values: Floats) -> Floats:
        """Parsed cells [row, column] → points, with NaN for an empty cell or an unseen label."""
        u = self.numbers.encode(self.numbers_of(values))
        if not self.sizes:
            return u
        codes = values[:, self.labels_at]
        return np.c_[u, np.where(codes < 0, np.nan, codes)]

    def decode(self, points: Floats, known: Floats | None = None) -> Floats:
        """Points → values that the columns can really take, with any `known` cells as they are."""
        numbers = self.numbers.decode(points[..., : self.width])
        values = self.joined(numbers, points[..., self.width :])
        if known is not None:
            values = np.where(np.isnan(known), values, known)
        if self._projections:
            values = self._related(values, points, known)
        return self._on_sphere(values, known) if self.unit_length else values

    def _on_sphere(self, values: Floats, known: Floats | None) -> Floats:
        """The numbers that are not known are rescaled to the length that the others leave."""
        free = ~self.is_label if known is None else ~self.is_label & np.isnan(known)
        own, fixed = values * free, values * (~free & ~self.is_label)
        room = np.maximum(1 - np.vecdot(fixed, fixed), 0) / (np.vecdot(own, own) + 1e-300)
        return np.where(free, own * np.sqrt(room)[..., None], values)

    def _related(self, values: Floats, points: Floats, known: Floats | None) -> Floats:
        free = np.broadcast_to(True if known is None else np.isnan(known), values.shape)
        flat, free = values.reshape(-1, len(self.columns)), free.reshape(-1, len(self.columns))
        # A draw's later digits are as good as a random number, and need no generator.
        uniform = (1000 * points[..., : self.width].sum(axis=-1)).ravel() % 1
        for project in self._projections:
            flat[:, project.at] = project(flat[:, project.at], free[:, project.at], uniform)
        return flat.reshape(values.shape)

    def impossible(self, values: Floats) -> Flags:
        """[row]: whether no draw could have these cells."""
        impossible = self.numbers.impossible(self.numbers_of(values))
        for each in self.relations:
            impossible |= each.is_broken(values)
        return impossible | (values[:, self.labels_at] < 0).any(axis=1)

    def log_jacobian(self, values: Floats) -> Floats:
        """[row]: Σ over the filled numbers of log du/dvalue."""
        return self.numbers.transforms.log_jacobian(self.numbers_of(values))
