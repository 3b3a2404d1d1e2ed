"""What the pairs leave unknown, as it moves the normal scores of a table's rows.

A *target* is one of y's numbers, or the indicator of a label other than its column's last. Each has
a score, which says how high it is given x and the targets before it. In one draw of a table,

    score = (ψ(x)ᵀ δ + noise) / √(1 + v(x))

δ, the noise's shape and its correlations are drawn once from their posterior. Over all draws a
row's scores are still independent and standard normal.
"""

from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.errors import ModelFileError
from fewpair.model.file.archive import Entries, array_bytes
from fewpair.model.file.manifest import JointSpec
from fewpair.model.joint.persistence import process
from fewpair.model.joint.shapes import TERMS, Warps


@dataclass(frozen=True)
class Counts:
    """How well the pairs fix the noise's shapes and correlations."""

    columns: Floats  # [target]: the same for the labels of one column
    overlaps: Floats  # [target, target]: the effective number of pairs that have both
    information: Floats  # [target]: what a cell tells of its score. It is 1 for a Gaussian number
    for_shapes: Floats  # [target, polynomial]: each term is known as if from so many residuals

    @property
    def for_correlations(self) -> Floats:
        """[target, target], with a row for each target as the prior.

        The labels of one column exclude each other, so their odds leave no relation to be known.
        """
        rows = self.overlaps * np.outer(self.information, self.information) + len(self.overlaps)
        return np.where(self.columns[:, None] == self.columns, np.inf, rows)


@dataclass(frozen=True)
class Correction:
    """What the pairs' residuals show that the model has shrunk or missed, in its scores."""

    centres: Floats  # [target, term]: their mean is ψᵀ centre
    shapes: Floats  # [target, polynomial]
    correlations: Floats  # [target, target]


@dataclass(frozen=True)
class FitErrors:
    """Targets are in `spec.order`."""

    spec: JointSpec
    covariance: Floats  # [target, target]: of the targets about their means, in a usual row
    roots: Floats  # [target, term, term]: δ is its root times a standard normal
    counts: Counts
    persistence: Floats  # [target, lifetime]: the shares of the noise's variance that last
    correction: Correction

    def entries(self) -> dict[str, bytes]:
        arrays = (vars(self) | vars(self.counts) | vars(self.correction)).items()
        return {f"joint/{k}.npy": array_bytes(v) for k, v in arrays if isinstance(v, np.ndarray)}

    @staticmethod
    def read(entries: Entries, spec: JointSpec, targets: int, terms: int) -> "FitErrors":
        def array(name: str, *shape: int) -> Floats:
            return entries.array(f"joint/{name}.npy", (targets, *shape))

        covariance, correlations = array("covariance", targets), array("correlations", targets)
        counts = Counts(
            array("columns"),
            array("overlaps", targets),
            array("information"),
            array("for_shapes", TERMS),
        )
        roots, centres, shapes = (
            array("roots", terms, terms),
            array("centres", terms),
            array("shapes", TERMS),
        )
        persistence = array("persistence", len(spec.lifetimes))
        spectra = np.linalg.eigvalsh([covariance, correlations])
        if (
            sorted(spec.order) != list(range(targets))
            or (spectra <= 1e-14 * spectra[:, -1:] + 1e-12).any()
            or any((each < 0).any() for each in (persistence, *vars(counts).values()))
            or (persistence.sum(axis=1) > 1 + 1e-6).any()
            or any(
                (abs(each) > 1e6).any()
                for each in (roots, centres, correlations, counts.information)
            )
        ):
            raise ModelFileError("its joint arrays are not valid")
        correction = Correction(centres, shapes, correlations)
        return FitErrors(spec, covariance, roots, counts, persistence, correction)


def rotation_for(covariance: Floats, order: Integers) -> tuple[Floats, Floats]:
    """From scores to those of the same values taken in another order, and from those to values."""
    root = np.linalg.cholesky(covariance[np.ix_(order, order)])
    return np.linalg.solve(root, np.linalg.cholesky(covariance)[order]), root


class SharedErrors:
    """Some draws of what a table's rows share. The same `seed` gives the same ones."""

    def __init__(self, errors: FitErrors, count: int, seed: list[int], corrected: bool) -> None:
        rng, (targets, terms, _) = np.random.default_rng(seed), errors.roots.shape
        self._errors, self._seed, self.count, self._corrected = errors, seed, count, corrected
        self._roots = (np.sqrt(errors.spec.drift) * errors.roots).astype(np.float32)
        self._normals = rng.standard_normal((targets, terms, count), np.float32)
        shapes = (
            rng.standard_normal((targets, count, TERMS))
            / np.sqrt(errors.counts.for_shapes + 1)[:, None]
        )
        self._warps = Warps(shapes + corrected * errors.correction.shapes[:, None])
        upper = np.triu(rng.standard_normal((count, targets, targets), np.float32), 1)
        self._relations = upper + upper.mT  # standard normal, for each two targets

    def scores(
        self,
        basis: Floats,
        steps: Floats,
        order: list[int],
        residuals: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        """[unknown target, row, draw], for rows with these ψ and times.

        `order` has the targets whose `residuals` [row, target] are known, and then the others.
        """
        errors, first = self._errors, residuals.shape[1]
        places = np.argsort(errors.spec.order)[order]
        rotation, root = rotation_for(errors.covariance, places)
        known = np.linalg.solve(root[:first, :first], residuals.T)
        terms = basis.astype(np.float32) @ self._roots
        sizes = np.sqrt(1 + np.vecdot(terms, terms))[..., None]  # [target, row, 1]
        scores = (
            terms @ self._normals + self._correlated(self._noise(steps, rng), places[first:])
        ) / sizes
        if len(order) > 1:
            scores = _mixed(rotation[first:], scores)
        if first:
            scores = self._beside(scores, known, places, root)
        if not self._corrected:
            return scores
        centres = rotation @ (errors.correction.centres @ basis.T / sizes[..., 0])
        root = np.linalg.cholesky(rotation @ errors.correction.correlations @ rotation.T)
        surprises = np.linalg.solve(root[:first, :first], known - centres[:first])
        centres = centres[first:] + root[first:, :first] @ surprises
        return _mixed(root[first:, first:], scores) + centres[..., None].astype(np.float32)

    def _noise(self, steps: Floats, rng: np.random.Generator) -> Floats:
        """[target, row, draw]"""
        shares = self._errors.persistence.astype(np.float32)[..., None, None]
        shape = len(shares), self.count
        noise = rng.standard_normal((shape[0], len(steps), shape[1]), np.float32)
        noise *= np.sqrt(np.maximum(1 - shares.sum(axis=1), 0))
        for at, lifetime in enumerate(self._errors.spec.lifetimes):
            noise += np.sqrt(shares[:, at]) * process(steps, lifetime, [*self._seed, at + 1], shape)
        return self._warps(noise)

    def _correlated(self, noise: Floats, unknown: Integers) -> Floats:
        """With each draw's own error in the correlations among the `unknown` targets."""
        if len(unknown) == 1:
            return noise
        drawn = np.isin(np.arange(len(noise)), unknown)
        sizes = np.tril(np.outer(drawn, drawn) / np.sqrt(self._errors.counts.for_correlations))
        mixing = (self._relations * sizes + np.eye(len(noise))).astype(np.float32)
        mixing /= np.linalg.norm(mixing, axis=2, keepdims=True)
        return (mixing @ noise.transpose(2, 0, 1).copy()).transpose(1, 2, 0)

    def _beside(self, scores: Floats, known: Floats, places: Integers, root: Floats) -> Floats:
        """With each draw's own error in their slopes on the `known` [target, row] ones.

        Pairs that have the unknown target without the known one still fix its whole variance,
        slope² + noise². As far as they do, a slope that is steeper by e scales the noise by
        1 − slope · e. The sum is brought back to a variance of 1 over all draws.
        """
        counts, first = self._errors.counts, len(known)
        given, unknown = np.split(places, [first])
        slopes = root[first:, :first] / root.diagonal()[first:, None]  # in units of the noise
        both = counts.overlaps[unknown][:, given]
        alone = np.maximum(counts.overlaps.diagonal()[unknown, None] - both, 0)
        alone /= (1 + np.vecdot(slopes, slopes))[:, None] ** 2
        # No further than the rows with both could tell, whose log size has half a slope's variance.
        narrowing = (slopes * alone / (alone + both + 1)).clip(-(0.5**0.5), 0.5**0.5)
        variances = 1 / (both * counts.information[unknown, None] + len(places))
        changes = self._relations[:, unknown][:, :, given] * np.sqrt(variances)
        sizes = (1 - np.vecdot(changes, narrowing).T[:, None]).astype(np.float32)
        moves = known.T.astype(np.float32) @ changes.transpose(1, 2, 0).astype(np.float32)
        total = 1 + np.vecdot(variances, narrowing**2)[:, None] + variances @ known**2
        return (scores * sizes + moves) / np.sqrt(total[..., None], dtype=np.float32)


def _mixed(matrix: Floats, scores: Floats) -> Floats:
    return np.dot(matrix.astype(np.float32), scores.reshape(len(scores), -1)).reshape(
        -1, *scores.shape[1:]
    )
