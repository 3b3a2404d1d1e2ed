"""The estimating equations: draws at the pairs' x should have the moments of the pairs' residuals.

Those moments are their products with ψ(x), their shape, and their correlations. The equations are
solved by drawing, so they hold for the served model, whatever its form and its faults. They are in
white coordinates, where a target is what those before it leave.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from fewpair.model.arrays import Floats
from fewpair.model.joint.errors import Correction, Counts
from fewpair.model.joint.shapes import TERMS, Warps, polynomials
from fewpair.training.joint.drawer import Drawer, second_moments
from fewpair.training.scale.posterior import Posterior
from fewpair.training.stats.covariance import covariance_about_zero

_ROUNDS, _DAMPING = 4, 0.8
_PRIOR_ROWS = 15.0  # what the model's own shape and size count as
_MOST_BLURRED = 0.5  # the least share of a change of shape that is taken to show
_ENOUGH = 5000  # pairs, to measure what the model does with a shape
_SPECTRUM = 1 / 4, 4.0  # of the corrected correlations


@dataclass(frozen=True)
class Evidence:
    """The pairs. A residual is NaN where its cell is empty."""

    basis: Floats  # ψ [pair, term]
    residuals: Floats  # [pair, target], about the served model's mean
    out_of_fold: Floats  # the same, at the size that they have where the fit has not seen the pair
    weights: Floats  # [pair], with a mean of 1
    share: float  # of the pairs that are effective


class Equations:
    def __init__(self, drawer: Drawer, evidence: Evidence, posterior: Posterior) -> None:
        self._drawer, self._evidence, self._posterior = drawer, evidence, posterior
        self._filled = filled = ~np.isnan(evidence.residuals)
        self._weights = filled * evidence.weights[:, None]
        self._plain = self._white_draws(drawer.normals)
        self._usual = np.minimum(self._responses(self._plain).mean(axis=0), 1)
        overlaps, sums = filled.T.astype(float) @ filled, self._weights.sum(axis=0)
        np.fill_diagonal(overlaps, sums**2 / (np.square(self._weights).sum(axis=0) + 1e-300))
        self._references = np.sort(self._plain.reshape(-1, len(sums)), axis=0).T
        self._continuity = np.array(list(map(_continuity, drawer.observed.T)))
        self._polynomials = polynomials(ndtr(drawer.normals[:, :_ENOUGH]))  # by target and pair
        overlaps *= evidence.share
        for_shapes = self._for_shapes(overlaps.diagonal())
        self.counts = Counts(drawer.columns, overlaps, self._usual**2, for_shapes)

    def _white_draws(self, scores: Floats) -> Floats:
        """Scores [target, pair, draw] → [pair, draw, target]"""
        return self._drawer.residuals(scores) @ self._drawer.whitener.T

    def _responses(self, draws: Floats) -> Floats:
        """[pair, target]: how far it moves with its score. A label or a count moves less."""
        return np.mean(draws * self._drawer.normals.transpose(1, 2, 0), axis=1).clip(min=0)

    def _for_shapes(self, rows: Floats) -> Floats:
        """A mixture blurs a change of its scores' shape, which must then be larger to show.

        Two values have no shape but their odds, so theirs is as good as known.
        """
        values = self._plain[:_ENOUGH].transpose(2, 0, 1)
        seen = np.array(list(map(_at_ranks, values, self._references)))
        shown = (seen * self._polynomials).mean(axis=(1, 2)).clip(_MOST_BLURRED, 1)
        return shown**2 * (rows / (self._continuity + 1e-6))[:, None]

    def _precisions(self, basis: Floats, weights: Floats) -> Floats:
        """[target, term, term], for weights [pair, target]."""
        weights = self._evidence.share * self._usual * weights
        return self._posterior.prior + np.array([(basis.T * each) @ basis for each in weights.T])

    def _roots(self, draws: Floats) -> Floats:
        """`FitErrors.roots`. A score is divided by √(1 + v), and v comes from them in turn."""
        first = self._sandwich(draws, np.zeros_like(self._weights))
        return self._sandwich(draws, _variances(self._posterior.blurred, first))

    def _sandwich(self, draws: Floats, v: Floats) -> Floats:
        """A root of H⁻¹ N H⁻¹, where H is how the equations move with δ, and N is their noise.

        It is stored, so it is taken at the blurred pairs.
        """
        basis, weights = self._posterior.blurred, self._weights
        responses, variances = self._responses(draws), draws.var(axis=1)
        # The model says which pairs are noisier, and their residuals how noisy they are in all.
        squares = self._drawer.white(self._evidence.out_of_fold) ** 2
        ours, theirs = (
            (weights**2 * each).sum(axis=0) + _PRIOR_ROWS for each in (variances, squares)
        )
        # Part of that is the fit's own error, and no noise.
        variances = (variances - responses**2 * v / (1 + v)).clip(min=0) * theirs / ours
        noise = self._precisions(basis, self._usual * weights**2 * variances)
        slopes = self._precisions(basis, weights * responses / np.sqrt(1 + v))
        return np.linalg.solve(slopes, np.linalg.cholesky(self._less_shapes(noise)))

    def _less_shapes(self, noise: Floats) -> Floats:
        """A draw's shape moves the level of a skewed target too, which must not count twice."""
        shapes = self._polynomials
        moves = np.einsum("tpdk,pdt->tk", shapes, self._plain[:_ENOUGH]) / shapes[0, ..., 0].size
        moves = (moves**2 / (self.counts.for_shapes + 1)).sum(axis=1)
        level = self._evidence.share * (self._usual * self._weights).T @ self._posterior.blurred
        # At most half of the level's noise goes.
        whole = 1 / (np.vecdot(level, np.linalg.solve(noise, level[..., None])[..., 0]) + 1e-300)
        return noise - np.einsum("t,ti,tj->tij", np.minimum(moves, whole / 2), level, level)

    def solved(self, drift: float) -> tuple[Floats, Correction]:
        """The roots, and the correction."""
        targets, terms = len(self._usual), self._evidence.basis.shape[1]
        none = Correction(np.zeros((targets, terms)), np.zeros((targets, TERMS)), np.eye(targets))
        roots = self._roots(self._plain)
        first, shifts = self._improved(none, roots, drift, self._plain)
        if targets > 1:
            drawn = self._drawn(first, shifts)
            first = replace(first, correlations=self._correlations(drawn))
        # Corrected odds are nearer to 0 and 1, where a score must move further to change them.
        centred = self._white_draws(self._drawer.normals + shifts)
        roots = self._roots(centred)
        return roots, self._improved(first, roots, drift, centred)[0]

    def _improved(
        self, found: Correction, roots: Floats, drift: float, draws: Floats
    ) -> tuple[Correction, Floats]:
        """After Newton's steps, with the slopes of these `draws`. Also gives the scores' shifts."""
        basis = self._evidence.basis
        sizes = np.sqrt(1 + drift * _variances(basis, roots)).T
        slopes = self._precisions(basis, self._weights * self._responses(draws))
        steps, shifts = _DAMPING * np.linalg.inv(slopes), found.centres @ basis.T / sizes
        for _ in range(_ROUNDS):
            drawn = self._drawn(found, shifts[..., None])
            centres = found.centres + np.vecdot(steps, self._pulls(found, drawn)[:, None])
            found = replace(found, centres=centres, shapes=self._shapes(found, drawn))
            shifts = centres @ basis.T / sizes
        return found, shifts[..., None]

    def _drawn(self, correction: Correction, shifts: Floats) -> Floats:
        normals = self._drawer.normals
        noise = Warps(correction.shapes[:, None])(normals.reshape(len(normals), -1, 1))
        root = np.linalg.cholesky(correction.correlations)
        return self._drawer.residuals(np.tensordot(root, noise.reshape(normals.shape), 1) + shifts)

    def _pulls(self, last: Correction, drawn: Floats) -> Floats:
        """[target, term]: how far the equations in ψ are from holding."""
        evidence = self._evidence
        misses = self._drawer.white(evidence.out_of_fold - drawn.mean(axis=1)) * self._usual
        pulls = evidence.share * (misses.T * evidence.weights) @ evidence.basis
        return pulls - last.centres @ self._posterior.prior

    def _shapes(self, last: Correction, drawn: Floats) -> Floats:
        """The residuals have their fitted size here, so that y itself keeps the pairs' spread."""
        evidence, whitener, found = self._evidence, self._drawer.whitener, last.shapes.copy()
        observed, drawn = (
            np.nan_to_num(evidence.residuals)[:, None] @ whitener.T,
            drawn @ whitener.T,
        )
        # A target's white value needs all those before it.
        for at, rows in enumerate(np.logical_and.accumulate(self._filled, axis=1).T):
            ours, theirs = (
                _at_ranks(each[rows, :, at], self._references[at]).mean(axis=1)
                for each in (drawn, observed)
            )
            weights = evidence.share * evidence.weights[rows]
            pull = self._continuity[at] * weights @ (theirs - ours) - _PRIOR_ROWS * found[at]
            found[at] += _DAMPING * pull / (weights.sum() + _PRIOR_ROWS)
        return found

    def _correlations(self, drawn: Floats) -> Floats:
        ours, targets, residuals = second_moments(drawn), len(self._usual), self._evidence.residuals
        # Each column is given the draws' variance, which the shapes see to.
        sizes = np.nansum(residuals**2, axis=0) / self._filled.sum(axis=0).clip(min=1)
        rescaled = residuals * np.sqrt(ours.diagonal() / (sizes + 1e-300))
        theirs = covariance_about_zero(rescaled, ours, (targets + 1) / self._evidence.share)
        gains = (
            np.outer(self._usual, self._usual)
            * (self.counts.overlaps + targets)
            / self.counts.for_correlations
        )
        change = gains * (self._drawer.whitener @ (theirs - ours) @ self._drawer.whitener.T)
        np.fill_diagonal(change, 0)
        values, axes = np.linalg.eigh(np.eye(targets) + change)
        return axes * values.clip(*_SPECTRUM) @ axes.T


def _variances(basis: Floats, roots: Floats) -> Floats:
    """v [pair, target]"""
    return np.transpose([np.square(basis @ each).sum(axis=1) for each in roots])


def _continuity(values: Floats) -> float:
    """1 less twice the chance that two of them are the same."""
    counts = np.unique(values[values == values], return_counts=True)[1]
    return max(0.0, 1 - 2 * np.square(counts / max(1, counts.sum())).sum())


def _at_ranks(values: Floats, reference: Floats) -> Floats:
    """[..., term]: the polynomials, at the values' mid-ranks in the sorted `reference`."""
    ranks = reference.searchsorted(values) + reference.searchsorted(values, "right")
    return polynomials(ranks / (2 * len(reference)))
