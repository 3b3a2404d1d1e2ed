"""Draws from an ensemble: first a member, then a gate, then a component.

Only the members drawn are evaluated, and only the components under the gate drawn. A small request
costs its number of NumPy calls and not its arithmetic, so there are four routes to the same
distribution: for one draw, for a few, for one each of many rows, and for many a row.
"""

from collections.abc import Sequence

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.mixture.family import Family

_FEW_DRAWS = 128
_FEW_NUMBERS = 2**18
_MAX_TABLE_NUMBERS = 2**21
_NEVER = -1e300  # the log weight of padding


class Sampler:
    """The last family is the marginal; `weights` are those of the other families' members."""

    def __init__(self, families: Sequence[Family], weights: Floats) -> None:
        self._families = families
        self._members = [(each, index) for each in families for index in range(each.members)]
        self._thresholds = weights.cumsum()[:-1]
        self._starts = np.cumsum([0, *(family.members for family in families)])
        self._width = width = families[0].width
        self._components = max(family.spec.components for family in families)
        numbers = self._components * (2 * width + 1) + width**2
        self._few = 0
        if len(self._members) * numbers <= _MAX_TABLE_NUMBERS:
            self._few = min(_FEW_DRAWS, _FEW_NUMBERS // numbers, *(f.max_rows for f in families))
            self._tabulate()

    def _tabulate(self) -> None:
        """Every member's arrays, padded to one size, so that all families are drawn together."""
        count, width = len(self._members), self._width
        spreads = max(len(family.factors) for family in self._families)
        self._logits = np.zeros((count, self._components, 2 * width + 1))
        self._logits[..., -1] = _NEVER
        self._moments = np.zeros((count, self._components, 3, width))
        self._log_spreads, self._scales = np.full((2, count, spreads), _NEVER)
        for index, (family, member) in enumerate(self._members):
            self._logits[index, : family.spec.components] = family.logit_table[member]
            self._moments[index, : family.spec.components] = family.moment_table[member]
            self._log_spreads[index, : len(family.factors)] = family.log_spread_weights
            self._scales[index, : len(family.factors)] = np.sqrt(family.factors)
        self._inverses = np.concatenate([family.inverse_rotations for family in self._families])

    def __call__(self, features: Floats, fade: Floats, n: int, rng: np.random.Generator) -> Floats:
        """n draws of u for each row, [row · draw, y]."""
        chosen = self._thresholds.searchsorted(rng.random(len(features) * n))
        if np.count_nonzero(fade):
            chosen[rng.random(len(chosen)) < fade.repeat(n)] = len(self._members) - 1
        if len(chosen) == 1:
            family, member = self._members[chosen[0]]
            return family.sample_one(member, features, rng)[None]
        if n > 1 and len(chosen) > self._few:
            return self._repeated(features, chosen, n, rng)
        # Sorted by member, so that each network sees only the rows that drew it.
        order = chosen.astype(np.int16).argsort(kind="stable")
        draws = np.empty((len(order), self._width))
        if len(order) <= self._few:
            draws[order] = self._together(features.take(order // n, axis=0), chosen[order], rng)
            return draws
        end = 0
        for (family, member), count in zip(self._members, np.bincount(chosen), strict=False):
            end += count
            for start in range(end - count, end, family.max_rows):
                some = order[start : min(start + family.max_rows, end)]
                rows = np.arange(len(some))
                draws[some] = family.sample(member, features.take(some, axis=0), rows, rng)
        return draws

    def _repeated(
        self, features: Floats, chosen: Integers, n: int, rng: np.random.Generator
    ) -> Floats:
        """With several draws a row, a family's members need the same rows, and share one call."""
        draws = np.empty((len(chosen), self._width))
        for family, first in zip(self._families, self._starts, strict=False):
            own = np.flatnonzero((chosen >= first) & (chosen < first + family.members))
            needed, rows = np.unique(own // n, return_inverse=True)
            for start in range(0, len(needed), family.max_rows):
                end = start + family.max_rows
                part = slice(*rows.searchsorted([start, end]))
                draws[own[part]] = family.sample_members(
                    chosen[own[part]] - first, features[needed[start:end]], rows[part] - start, rng
                )
        return draws

    def _together(self, features: Floats, chosen: Integers, rng: np.random.Generator) -> Floats:
        """One draw for each row, from its member in `chosen`, which is sorted."""
        count, width = len(chosen), self._width
        powers = np.ones((count, 2 * width + 1))
        slopes = powers[:, width:-1]
        ends = chosen.searchsorted(self._starts).tolist()
        for family, first, start, end in zip(
            self._families, self._starts, ends, ends[1:], strict=False
        ):
            if start < end:
                members = chosen[start:end] - first
                slopes[start:end] = family.draw_slopes(members, features[start:end], rng)
        np.square(slopes, out=powers[:, :width])
        logits = (self._logits.take(chosen, axis=0) @ powers[..., None])[..., 0]
        moments = self._moments[chosen, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]
        spreads = self._log_spreads.take(chosen, axis=0)
        scales = self._scales[chosen, (spreads + rng.gumbel(size=spreads.shape)).argmax(axis=1)]
        noise = rng.standard_normal((count, width)) * scales[:, None]
        z = moments[:, 0] + moments[:, 1] * slopes + moments[:, 2] * noise
        return (z[:, None] @ self._inverses.take(chosen, axis=0))[:, 0]
