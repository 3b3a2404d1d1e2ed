"""The columns of y together, and the points that the mixture is over."""

from collections.abc import Sequence

import numpy as np

from fewpair.model.arrays import Flags, Floats
from fewpair.model.columns.label import LabelColumn
from fewpair.model.columns.number import NumberColumn, Numbers
from fewpair.model.columns.relations import ROUNDING, Relation
from fewpair.model.columns.transforms import Transform

# A y of labels alone gets this column, which is always empty, so that no array has a width of 0.
SPARE = NumberColumn(name="", transform=Transform(centre=0.0, scale=1.0), levels=[0.0])


class Outcomes:
    """A point is u, the `width` transformed numbers, and then each label column's index."""

    def __init__(
        self, columns: Sequence[NumberColumn | LabelColumn], shares: Sequence[Relation] = ()
    ) -> None:
        self.columns, self.relations = columns, shares
        self.related_at = [at for each in shares for at in each.columns]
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
        for each in self.relations:
            own = None if known is None else known[..., each.columns]
            values[..., each.columns] = each.closed(values[..., each.columns], own)
        return values if known is None else np.where(np.isnan(known), values, known)

    def impossible(self, values: Floats) -> Flags:
        """[row]: whether no draw could have these cells."""
        impossible = self.numbers.impossible(self.numbers_of(values))
        for each in self.relations:
            impossible |= abs(values[:, each.columns].sum(axis=1) / each.total - 1) > ROUNDING
        return impossible | (values[:, self.labels_at] < 0).any(axis=1)

    def log_jacobian(self, values: Floats) -> Floats:
        """[row]: Σ over the filled numbers of log du/dvalue."""
        return self.numbers.transforms.log_jacobian(self.numbers_of(values))
