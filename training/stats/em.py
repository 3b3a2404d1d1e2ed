"""A Gaussian mixture of rows with empty cells, fitted by EM, and what it says of those cells."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fewpair.model.arrays import Floats, choose, patterns_of

_ITERATIONS, _MAX_ROWS, _LEAST_ROWS, _WORK = 15, 1500, 150, 1e8
_ROWS_PER_COLUMN, _MAX_COMPONENTS = 25, 8
_CHUNK_NUMBERS = 2_000_000


@dataclass(frozen=True)
class Imputer:
    log_weights: Floats  # [component]
    means: Floats  # [component, column]
    covariances: Floats  # [component, column, column]

    @staticmethod
    def fit(rows: Floats, floors: Floats, rng: np.random.Generator | None = None) -> "Imputer":
        """`floors` [column] are added to the variances. Without `rng` it is one Gaussian."""
        width = rows.shape[1]
        count = int(np.clip(_WORK / width**3, _LEAST_ROWS, _MAX_ROWS))
        rows = rows[:: -(-len(rows) // count)]
        counts = (rows == rows).sum(axis=0)
        centre = np.nansum(rows, axis=0) / np.maximum(counts, 1)
        spread = np.where(counts > 1, np.nansum((rows - centre) ** 2, 0) / np.maximum(counts, 1), 1)
        most = int(np.clip(len(rows) // (_ROWS_PER_COLUMN * width), 1, _MAX_COMPONENTS))
        means = centre[None]
        if rng and most > 1:
            means = np.where(np.isnan(first := rng.permutation(rows)[:most]), centre, first)
        covariances = np.tile(np.diag(spread + floors), (len(means), 1, 1))
        fitted = Imputer(np.zeros(len(means)), means, covariances)
        # As if so many rows had shown no correlation, which steadies it when the rows are few.
        doubt = max(0.5, width**2 / len(rows))
        for _ in range(_ITERATIONS):
            logits, filled, left = fitted.given(rows)
            shares = softmax(logits, axis=0) + 1e-12
            sizes = shares.sum(axis=1)
            means = np.einsum("kr,krc->kc", shares, filled) / sizes[:, None]
            offsets = filled - means[:, None]
            scatter = (shares[..., None] * offsets).mT @ offsets
            scatter += np.einsum("kr,krcd->kcd", shares, left)
            pooled = np.where(counts > 1, scatter.sum(axis=0).diagonal() / len(rows), 1)
            covariances = (scatter + doubt * np.diag(pooled)) / (sizes + doubt)[:, None, None]
            fitted = Imputer(np.log(sizes), means, covariances + np.diag(floors))
        return fitted

    def given(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """For each component: its logit, the rows with gaps at their means, and the covariance."""
        empty, precisions = np.isnan(rows), np.linalg.inv(self.covariances)
        patterns, pattern = patterns_of(empty)
        both = patterns[:, :, None] & patterns[:, None]
        among = np.where(both, precisions[:, None], np.eye(rows.shape[1]))
        left = (np.linalg.inv(among) * both)[:, pattern]
        offsets = np.where(empty, 0.0, rows - self.means[:, None])
        offsets -= np.vecdot(left, (offsets @ precisions)[:, :, None])
        volumes = np.linalg.slogdet(among)[1] + np.linalg.slogdet(self.covariances)[1][:, None]
        misfits = np.vecdot(offsets @ precisions, offsets) + volumes[:, pattern]
        return self.log_weights[:, None] - misfits / 2, offsets + self.means[:, None], left

    def _chunks(self, rows: Floats) -> Iterator[np.ndarray]:
        gapped = np.flatnonzero(np.isnan(rows).any(axis=1))
        step = max(1, _CHUNK_NUMBERS // self.covariances.size)
        return (gapped[start : start + step] for start in range(0, len(gapped), step))

    def expected(self, rows: Floats) -> Floats:
        """With each gap at its mean, given the rest of its row."""
        result = rows.copy()
        for some in self._chunks(rows):
            logits, filled, _ = self.given(rows[some])
            result[some] = np.einsum("kr,krc->rc", softmax(logits, axis=0), filled)
        return result

    def drawn(
        self, rows: Floats, offsets: Floats, labels: list[slice], rng: np.random.Generator
    ) -> Floats:
        """`offsets` + `rows`, with each gap drawn. Each of `labels` is one column's indicators."""
        result = rows + offsets
        for some in self._chunks(rows):
            logits, filled, left = self.given(rows[some])
            chosen = choose(logits, rng.random(len(some))), np.arange(len(some))
            means, covariances, own = filled[chosen] + offsets[some], left[chosen], result[some]
            for span in labels:
                odds = np.log(means[:, span].clip(min=1e-3)).T
                indicators = np.eye(len(odds))[choose(odds, rng.random(len(some)))]
                own[:, span] = np.where(np.isnan(own[:, span]), indicators, own[:, span])
                among = covariances[:, span, span] + 1e-9 * np.eye(len(odds))
                gains = np.linalg.solve(among, covariances[:, span])
                means += np.einsum("rkc,rk->rc", gains, own[:, span] - means[:, span])
                covariances = covariances - covariances[:, :, span] @ gains
            variances, axes = np.linalg.eigh(covariances)
            noise = np.sqrt(variances.clip(min=0)) * rng.standard_normal(means.shape)
            result[some] = np.where(np.isnan(own), means + np.vecdot(axes, noise[:, None]), own)
        return result
