"""What the pairs leave unknown: the posterior of a Bayesian last layer on the mean.

    y = mean(x) + φ(x)ᵀδ + noise

φ is a constant, the features and a few RBFs. In units of the noise, δ has an independent normal
prior, and a posterior covariance Σ = R Rᵀ. The mean's variance at x is then |φ(x) R|².
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp, softmax

from fewpair.model.arrays import Floats
from fewpair.model.file.graph import Graph
from fewpair.model.file.manifest import PosteriorSpec
from fewpair.training.preprocess.folds import Folds
from fewpair.training.preprocess.problem import LEAST_VARIANCE
from fewpair.training.preprocess.rough import standardised
from fewpair.training.stats.pca import leading_axes
from fewpair.training.stats.rbfs import Rbfs, blur, rbfs_among
from fewpair.training.stats.ridge import left_out_errors, log_evidence

_RBFS, _MAX_AXES, _MAX_TUNING_ROWS = 32, 48, 500
_NARROWNESSES = np.geomspace(0.05, 5, 5)
_AMPLITUDES = 12
# A row is flagged at so many times the variance that few held-out pairs pass.
_FLAGGED, _FEW, _USUAL = 3.0, 3, 0.97
_FLOAT32_UP_TO = 100.0


@dataclass(frozen=True)
class Basis:
    """φ. Of many features it takes the leading principal components; the rest stand apart."""

    centre: Floats  # [feature]
    axes: Floats | None  # [feature, axis]
    rbfs: Rbfs

    def split(self, features: Floats) -> tuple[Floats, Floats]:
        """The linear terms, and what they leave of the features."""
        centred = features - self.centre
        if self.axes is None:
            return centred, centred[:, :0]
        return centred @ self.axes, centred - centred @ self.axes @ self.axes.T

    def __call__(self, linear: Floats) -> Floats:
        return np.c_[np.ones(len(linear)), linear, self.rbfs(linear)]


@dataclass(frozen=True)
class _Belief:
    root: Floats  # R [term, term]
    rest: Floats  # the variance of each slope on what the axes leave, taken as independent

    def variance(self, terms: Floats, rest: Floats) -> Floats:
        return np.square(terms @ self.root).sum(axis=1) + rest**2 @ self.rest


@dataclass(frozen=True)
class Posterior:
    basis: Basis
    belief: _Belief
    out_of_fold: Floats  # [pair]: its variance, given the other folds
    noise: Floats  # [target]: the noise's share of the column's variance
    effective_pairs: float
    # In the coordinates of ψ = φ R: the prior's precision, and ψ near each pair.
    prior: Floats
    blurred: Floats

    def variance(self, features: Floats) -> Floats:
        """[row], in units of the noise's."""
        linear, rest = self.basis.split(features)
        return self.belief.variance(self.basis(linear), rest)

    @property
    def limit(self) -> float:
        level = np.clip(1 - _FEW / len(self.out_of_fold), 0.5, _USUAL)
        return _FLAGGED * float(np.quantile(self.out_of_fold, level))

    def spec(self, ignorance: float = 0.0) -> PosteriorSpec:
        """From the flag on, answers fade: over this much more variance, if they widen too."""
        return PosteriorSpec(
            basis=len(self.belief.root),
            limit=self.limit,
            fade_start=self.limit,
            fade_end=_FLAGGED * self.limit + ignorance,
            known=1 / self.effective_pairs,
        )

    def network(self) -> bytes:
        graph = Graph()
        features = graph.input("features", ["row", len(self.basis.centre)])
        # Where y has almost no noise, the terms are large and nearly cancel.
        kind = np.float64 if abs(self.belief.root).max() > _FLOAT32_UP_TO else np.float32
        with graph.precision(kind):
            variance, basis = self._emit(graph, graph.cast(features, kind))
        outputs = {"variance": variance, "basis": basis}
        return graph.finish({name: graph.cast(each, np.float32) for name, each in outputs.items()})

    def _emit(self, graph: Graph, features: str) -> tuple[str, str]:
        basis, root = self.basis, self.belief.root
        linear = centred = graph("Sub", features, basis.centre)
        if basis.axes is not None:
            linear = graph("MatMul", centred, basis.axes)
        by_linear, by_rbfs = np.split(root[1:], [len(root) - 1 - len(basis.rbfs)])
        terms = graph.affine(linear, by_linear, root[0])
        terms = graph.affine(basis.rbfs.emit(graph, linear), by_rbfs, terms)
        if basis.axes is None:
            return graph.squares(terms), terms
        rest = graph("Sub", centred, graph("MatMul", linear, basis.axes.T))
        rest = graph.squares(graph("Mul", rest, np.sqrt(self.belief.rest)))
        return graph("Add", graph.squares(terms), rest), terms


def fit_posterior(
    x: Floats,
    y: Floats,
    folds: Folds,
    rng: np.random.Generator,
    errors: Floats | None = None,
    relevance: Floats | None = None,
) -> Posterior:
    """`x` has the pairs first. `y` and the mean's out-of-fold `errors` are [pair, target].

    Without a mean, those of a ridge stand in. `relevance` [feature] shapes the RBFs.
    """
    basis, pairs = _basis(x, relevance, rng), len(y)
    linear, rest = basis.split(x[:pairs])
    if errors is None:
        y = standardised(y)
        errors = left_out_errors(linear, y)
    noise, share = _noise_shares(y, errors), folds.effective_share(errors)
    signal = float(np.exp(-np.log(noise).mean()))
    # A line alone may explain all of y.
    slope = signal / (x.var(axis=0).sum() + 1e-12)
    line = np.r_[signal, np.full(linear.shape[1], slope)]
    # One row of each sample, since replicates that agree would pass for a very rough relation.
    rows = rng.permutation(pairs)
    rows = rows[np.sort(np.unique(folds.samples[rows], return_index=True)[1])]
    rows, worth = rows[:_MAX_TUNING_ROWS], min(1.0, share * (pairs / len(rows)))
    basis, amplitude = _curvature(basis, linear[rows], standardised(y)[rows], line, worth)
    prior = np.r_[line, np.full(len(basis.rbfs), amplitude)]

    terms, blurred = basis(linear), basis(linear + blur(linear, pairs, rng))
    out_of_fold = np.empty(pairs)
    for fold, kept in enumerate(folds.training):
        root = _posterior_root(np.sqrt(share) * blurred[kept], prior)
        belief = _Belief(root, 1 / (1 / slope + share * np.square(rest[kept]).sum(axis=0)))
        held = folds.of_pair == fold
        out_of_fold[held] = belief.variance(terms[held], rest[held])
    in_psi = root.T / prior @ root, blurred @ root
    return Posterior(basis, belief, out_of_fold, noise, share * pairs, *in_psi)


def _basis(x: Floats, relevance: Floats | None, rng: np.random.Generator) -> Basis:
    centre, axes = x.mean(axis=0), None
    linear = x - centre
    if x.shape[1] > _MAX_AXES:
        axes = leading_axes(linear, _MAX_AXES, rng).T
        linear, relevance = linear @ axes, None
    # Half is spread evenly, since more pairs may show that other columns matter.
    shape = np.ones(linear.shape[1]) + (1.0 if relevance is None else relevance / relevance.mean())
    return Basis(centre, axes, rbfs_among(linear, shape[None], _RBFS, rng))


def _noise_shares(y: Floats, errors: Floats) -> Floats:
    """By mean absolute deviations, which a few pairs with large errors don't carry off."""
    counts = np.isfinite(y).sum(axis=0).clip(min=1)
    spread = np.nansum(abs(y - np.nansum(y, axis=0) / counts), axis=0)
    ratios = (np.nansum(abs(errors), axis=0) + 1e-300) / (spread + 1e-300)
    return np.minimum(ratios, 1.0).clip(min=np.sqrt(LEAST_VARIANCE)) ** 2


def _curvature(
    basis: Basis, linear: Floats, y: Floats, line: Floats, share: float
) -> tuple[Basis, float]:
    """The RBFs of the likeliest width, and the posterior mean of their weights' variance.

    That mean is near the most that the pairs allow. So a relation that looks straight may still
    curve by as much as the noise could hide.
    """
    amplitudes = np.geomspace(1 / len(y), _RBFS * line[0], _AMPLITUDES) / _RBFS
    bases = [replace(basis, rbfs=basis.rbfs.narrowed(each)) for each in _NARROWNESSES]
    evidence = np.empty((len(bases), len(amplitudes)))
    for found, terms in zip(evidence, (each(linear) for each in bases), strict=True):
        for at, amplitude in enumerate(amplitudes):
            deviations = np.sqrt(np.r_[line, np.full(len(basis.rbfs), amplitude)])
            found[at] = share * log_evidence(terms * deviations, y).mean()
    best = int(logsumexp(evidence, axis=1).argmax())
    return bases[best], float(softmax(evidence[best]) @ amplitudes)


def _posterior_root(terms: Floats, prior: Floats) -> Floats:
    """By QR, since squaring the terms would lose the digits of a y with little noise."""
    triangle = np.linalg.qr(np.r_[terms, np.diag(prior**-0.5)], mode="r")
    return solve_triangular(triangle, np.eye(len(prior)))
