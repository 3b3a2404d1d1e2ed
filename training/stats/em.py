"""Gaussian mixtures fitted by expectation maximisation, and imputation with them.

    p(u, k) = Σ_n w_n N(u | b_n, B_n) Π_j p_nj(k_j)

A row is its numbers u, and then the indicators of any labels k. With full covariances, a row may
have missing values (NaN). With diagonal ones, it may have labels.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field

import numpy as np

from fewpair.model.arrays import Floats, choose, patterns_of, softmax
from fewpair.training.stats.covariance import fit_gaussian

# Soft k-means, so that components which start at the same row share it.
_K_MEANS_ROUNDS, _K_MEANS_SHARPNESS = 5, 50
# A row with less responsibility than this is left out of a full covariance, to save time.
_NEGLIGIBLE = 1e-4

_IMPUTER_ROUNDS = 15
# Conditioning a row costs the cube of its width, so a wide table is fitted on fewer rows.
_MIN_ROWS, _MAX_ROWS, _MAX_OPERATIONS = 150, 1500, 1e8
_ROWS_PER_COLUMN, _MAX_COMPONENTS = 25, 8
_CHUNK_NUMBERS = 2_000_000
_MIN_PROBABILITY = 1e-3


@dataclass(frozen=True)
class Prior:
    """What keeps a component with few rows from collapsing onto them."""

    rows: float  # each component is pulled towards the pooled estimate as if by this many rows
    floors: Floats | float  # [column]: added to the variances
    independence: float = 1.0  # the share of the pooled covariances that is shrunk away
    min_size: float = 0.0  # in rows: a smaller component is dropped


@dataclass(frozen=True)
class Mixture:
    log_weights: Floats  # [component]
    means: Floats  # [component, column]
    covariances: Floats  # [component, column, column], or its diagonal
    probabilities: Floats = field(default_factory=lambda: np.zeros((1, 0)))  # [component, label]

    def conditioned(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """For each [component, row]: the logit, the row with its missing values at their means,
        and their covariance."""
        empty, precisions = np.isnan(rows), np.linalg.inv(self.covariances)
        patterns, pattern = patterns_of(empty)
        both = patterns[:, :, None] & patterns[:, None]
        among = np.where(both, precisions[:, None], np.eye(rows.shape[1]))
        conditional = (np.linalg.inv(among) * both)[:, pattern]
        offsets = np.where(empty, 0.0, rows - self.means[:, None])
        offsets -= np.vecdot(conditional, (offsets @ precisions)[:, :, None])
        volumes = np.linalg.slogdet(among)[1] + np.linalg.slogdet(self.covariances)[1][:, None]
        misfits = np.vecdot(offsets @ precisions, offsets) + volumes[:, pattern]
        return self.log_weights[:, None] - misfits / 2, offsets + self.means[:, None], conditional


class _Steps(ABC):
    """The two steps of EM on some rows. A subclass has the algebra of one kind of covariance."""

    def __init__(self, rows: Floats, labels: int, prior: Prior) -> None:
        self.rows, self.width, self.prior = rows, rows.shape[1] - labels, prior
        # Half a row keeps a label that no row has from being impossible.
        self.frequencies = (rows[:, self.width :].sum(axis=0, dtype=float) + 0.5) / len(rows)

    @abstractmethod
    def logits(self, mixture: Mixture) -> Floats:
        """[component, row]: the log of each responsibility, up to a term for the row."""

    @abstractmethod
    def _moments(self, responsibilities: Floats, sizes: Floats) -> tuple[Floats, Floats, Floats]:
        """Each component's mean, covariance and counts of labels. `sizes` is [component, 1]."""

    def maximised(self, responsibilities: Floats) -> Mixture:
        if self.prior.min_size:
            sizes = responsibilities.sum(axis=1)
            responsibilities = responsibilities[sizes >= min(self.prior.min_size, sizes.max())]
        sizes = responsibilities.sum(axis=1, keepdims=True).astype(float) + 1e-12
        means, covariances, counts = self._moments(responsibilities, sizes)
        probabilities = self._shrunk(counts, self.frequencies, sizes)
        log_weights = np.log((sizes[:, 0] + 1) / (sizes + 1).sum())
        return Mixture(log_weights, means, covariances, probabilities)

    def _shrunk(self, sums: Floats, pooled: Floats, sizes: Floats) -> Floats:
        return (sums + self.prior.rows * pooled) / (sizes + self.prior.rows)


class _Diagonal(_Steps):
    """Each step is one product with the rows' powers."""

    def __init__(self, rows: Floats, labels: int, prior: Prior) -> None:
        super().__init__(rows, labels, prior)
        self._powers = np.hstack([rows[:, : self.width] ** 2, rows, np.ones_like(rows[:, :1])])

    def logits(self, mixture: Mixture) -> Floats:
        pulls = mixture.means / mixture.covariances
        volumes = (pulls * mixture.means + np.log(mixture.covariances)).sum(axis=1)
        constants = (mixture.log_weights - volumes / 2)[:, None]
        slopes = [-0.5 / mixture.covariances, pulls, np.log(mixture.probabilities), constants]
        return np.concatenate(slopes, axis=1, dtype=self.rows.dtype) @ self._powers.T

    def _moments(self, responsibilities: Floats, sizes: Floats) -> tuple[Floats, Floats, Floats]:
        sums, width = (responsibilities @ self._powers).astype(float), self.width
        means = sums[:, width : 2 * width] / sizes
        scatters = np.maximum(sums[:, :width] - sizes * means**2, 0)
        variances = self._shrunk(scatters, scatters.sum(axis=0) / len(self.rows), sizes)
        return means, variances + self.prior.floors, sums[:, 2 * width : -1]


class _Full(_Steps):
    """`logits` also imputes any missing values, for the maximisation that follows it."""

    def __init__(self, rows: Floats, prior: Prior) -> None:
        super().__init__(rows, 0, prior)
        self._observed = (rows == rows).sum(axis=0)
        self._complete = self._observed.min() == len(rows)

    def logits(self, mixture: Mixture) -> Floats:
        if not self._complete:
            logits, self._filled, self._conditional = mixture.conditioned(self.rows)
            return logits
        roots, kind = np.linalg.cholesky(mixture.covariances), self.rows.dtype
        whitening = zip(mixture.means.astype(kind), np.linalg.inv(roots).astype(kind), strict=True)
        scores = ((self.rows - mean) @ inverse.T for mean, inverse in whitening)
        constants = mixture.log_weights - np.log(np.linalg.diagonal(roots)).sum(axis=1)
        return constants[:, None] - np.array([np.vecdot(each, each) for each in scores]) / 2

    def _moments(self, responsibilities: Floats, sizes: Floats) -> tuple[Floats, Floats, Floats]:
        means = np.zeros((len(sizes), self.width))
        scatters = np.zeros((len(sizes), self.width, self.width))
        for at, weights in enumerate(responsibilities):
            rows, some = self.rows if self._complete else self._filled[at], weights > _NEGLIGIBLE
            means[at] = weights @ rows / sizes[at]
            offsets = (rows[some] - means[at].astype(rows.dtype)) * np.sqrt(weights[some, None])
            scatters[at] = offsets.T @ offsets
            if not self._complete:
                scatters[at] += np.tensordot(weights, self._conditional[at], 1)
        pooled = scatters.sum(axis=0) / len(self.rows)
        pooled += self.prior.independence * (self._diagonal(pooled.diagonal()) - pooled)
        covariances = self._shrunk(scatters, pooled, sizes[:, None])
        return means, covariances + np.eye(self.width) * self.prior.floors, means[:, :0]

    def _diagonal(self, variances: Floats) -> Floats:
        """A column with one value or none shows no variance, and is given 1."""
        return np.diag(np.where(self._observed > 1, variances, 1))


def fit_diagonal(rows: Floats, components: int, prior: Prior, rounds: int, labels: int) -> Mixture:
    """`rows` are in random order: numbers of about unit variance, then `labels` indicators."""
    steps = _Diagonal(rows, labels, prior)
    # From unit variances the components narrow gradually, and overlap more than k-means' cells.
    return _iterated(steps, _k_means(steps, components), rounds if components > 1 else 1)


def fit_full(rows: Floats, components: int, prior: Prior, rounds: int) -> Mixture:
    """`rows` are in random order."""
    steps, first = _Full(rows, prior), rows[:components]
    # k-means needs whole rows, so the components start at the first, each as wide as the table.
    if np.isnan(rows).any():
        mean, covariance = fit_gaussian(rows, prior.floors)
        means, covariances = (
            np.where(np.isnan(first), mean, first),
            np.tile(covariance, (len(first), 1, 1)),
        )
        return _iterated(steps, Mixture(np.zeros(len(first)), means, covariances), rounds)
    plain = _Diagonal(rows, 0, prior)
    initial = steps.maximised(_nearest(plain, _k_means(plain, components)))
    return _iterated(steps, initial, rounds if components > 1 else 0)


def _iterated(steps: _Steps, mixture: Mixture, rounds: int) -> Mixture:
    for _ in range(rounds):
        mixture = steps.maximised(softmax(steps.logits(mixture), axis=0))
    return mixture


def _k_means(steps: _Diagonal, components: int) -> Mixture:
    """EM with sharp assignments, unit variances and equal weights, from the first rows."""

    def spherical(means: Floats, probabilities: Floats) -> Mixture:
        return Mixture(np.zeros(len(means)), means, np.ones_like(means), probabilities)

    means, indicators = np.split(steps.rows[:components], [steps.width], axis=1)
    mixture = spherical(means, indicators + steps.frequencies / 2)
    for _ in range(_K_MEANS_ROUNDS if components > 1 else 0):
        found = steps.maximised(_nearest(steps, mixture))
        mixture = spherical(found.means, found.probabilities)
    return mixture


def _nearest(steps: _Steps, mixture: Mixture) -> Floats:
    """Responsibilities [component, row] that give nearly all of a row to one component."""
    return softmax(_K_MEANS_SHARPNESS * steps.logits(mixture), axis=0)


class Imputer(Mixture):
    """A mixture with full covariances, for what it says of the missing values in a row."""

    @staticmethod
    def fit(rows: Floats, floors: Floats, rng: np.random.Generator | None = None) -> "Imputer":
        """`floors` [column] are added to the variances. Without `rng` it is one Gaussian."""
        width, filled = rows.shape[1], ~np.isnan(rows)
        # Several Gaussians need many rows of every two columns.
        count = min(len(rows), int(np.clip(_MAX_OPERATIONS / width**3, _MIN_ROWS, _MAX_ROWS)))
        met = (filled.T.astype(float) @ filled).min() * count / len(rows)
        components = int(min(met // (_ROWS_PER_COLUMN * width), _MAX_COMPONENTS))
        if rng is None or components < 2:
            mean, covariance = fit_gaussian(rows, floors)
            return Imputer(np.zeros(1), mean[None], covariance[None])
        prior = Prior(max(0.5, width**2 / count), floors, independence=0.0)
        return Imputer(
            *astuple(fit_full(rng.permutation(rows)[:count], components, prior, _IMPUTER_ROUNDS))
        )

    def _chunks(self, rows: Floats) -> Iterator[np.ndarray]:
        incomplete = np.flatnonzero(np.isnan(rows).any(axis=1))
        step = max(1, _CHUNK_NUMBERS // self.covariances.size)
        return (incomplete[start : start + step] for start in range(0, len(incomplete), step))

    def expected(self, rows: Floats) -> Floats:
        """With each missing value at its mean, given the rest of its row."""
        result = rows.copy()
        for some in self._chunks(rows):
            logits, filled, _ = self.conditioned(rows[some])
            means = np.einsum("kr,krc->rc", softmax(logits, axis=0), filled)
            result[some] = np.where(np.isnan(rows[some]), means, rows[some])
        return result

    def drawn(
        self, rows: Floats, offsets: Floats, labels: list[slice], rng: np.random.Generator
    ) -> Floats:
        """`offsets` + `rows`, with each missing value drawn.

        Each of `labels` spans one category's indicators, which are drawn as a single label.
        """
        result = rows + offsets
        for some in self._chunks(rows):
            logits, filled, conditional = self.conditioned(rows[some])
            chosen = choose(logits, rng.random(len(some))), np.arange(len(some))
            means, covariances = filled[chosen] + offsets[some], conditional[chosen]
            cells = result[some]
            for span in labels:
                log_p = np.log(means[:, span].clip(min=_MIN_PROBABILITY)).T
                indicators = np.eye(len(log_p))[choose(log_p, rng.random(len(some)))]
                cells[:, span] = np.where(np.isnan(cells[:, span]), indicators, cells[:, span])
                among = covariances[:, span, span] + 1e-9 * np.eye(len(log_p))
                gains = np.linalg.solve(among, covariances[:, span])
                means += np.einsum("rkc,rk->rc", gains, cells[:, span] - means[:, span])
                covariances = covariances - covariances[:, :, span] @ gains
            variances, axes = np.linalg.eigh(covariances)
            noise = np.sqrt(variances.clip(min=0)) * rng.standard_normal(means.shape)
            result[some] = np.where(np.isnan(cells), means + np.vecdot(axes, noise[:, None]), cells)
        return result
