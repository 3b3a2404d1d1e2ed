"""The potential's tables of labels, p_nj(k). The cost tilts them by α_mj(k).

Under a gate and a component, each label column is independent of the others and of the numbers,
with odds p_nj(k) exp α_mj(k). All columns' labels lie side by side along one axis.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewpair.model.arrays import Floats, Integers, choose, log_softmax

_LEAST_LOG = -300.0


def spans(sizes: tuple[int, ...]) -> list[slice]:
    """Where each column's labels lie."""
    ends = np.cumsum([0, *sizes]).tolist()
    return list(map(slice, ends, ends[1:]))


@dataclass(frozen=True)
class Labels:
    log_odds: Floats  # log p_nj(k) [component, label]
    sizes: tuple[int, ...]

    @cached_property
    def _tables(self) -> list[tuple[slice, Floats]]:
        logs = ((own, log_softmax(self.log_odds[:, own], 1)) for own in spans(self.sizes))
        return [(own, np.exp(np.maximum(each, _LEAST_LOG))) for own, each in logs]

    def table(self, column: int) -> Floats:
        """p_nj(k) [component, label]"""
        return self._tables[column][1]

    @staticmethod
    def factors(tilts: Floats) -> Floats:
        """One column's exp α [..., label, row], over their greatest."""
        return np.exp(np.maximum(tilts - tilts.max(axis=-2, keepdims=True), _LEAST_LOG))

    def _factors(self, tilts: Floats) -> list[tuple[Floats, Floats]]:
        return [(table, self.factors(tilts[..., own, :])) for own, table in self._tables]

    def log_masses(self, tilts: Floats, codes: Floats | None = None) -> Floats:
        """Σ_j log Σ_k p_nj(k) exp α_j(k), less a constant.

        [..., label, row] → [..., component, row].
        Where `codes` [row, column] has a label, that one alone is summed.
        """
        total: Floats = np.zeros(1)
        for at, (table, factors) in enumerate(self._factors(tilts)):
            if codes is not None:
                factors *= _allowed(codes[:, at], table.shape[1])
            total = total + np.log(table @ factors)
        return total

    def probabilities(self, weights: Floats, tilts: Floats, codes: Floats | None = None) -> Floats:
        """[label, row], from weights [gate, component, row] that have any `codes` in them."""
        found = []
        for at, (table, factors) in enumerate(self._factors(tilts)):
            if codes is not None:
                factors *= _allowed(codes[:, at], table.shape[1])
            found.append((table.T @ (weights / (table @ factors)) * factors).sum(axis=0))
        return np.concatenate(found)

    def draw(self, components: Integers, tilts: Floats, rng: np.random.Generator) -> Floats:
        """[draw, column], for each draw's component and tilts [label, draw]."""
        logits = self.log_odds.T.take(components, axis=1) + tilts
        codes = [choose(logits[own], rng.random(len(components))) for own, _ in self._tables]
        return np.array(codes, float).T


def _allowed(codes: Floats, size: int) -> Floats:
    """[label, row]"""
    return np.isnan(codes) | (codes == np.arange(size)[:, None])
