"""Joint draws of a table, whose rows may come in chunks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.distribution.contract import Distribution
from fewpair.model.distribution.missing_x import OverImputations
from fewpair.model.distribution.timing import PRODUCT
from fewpair.model.errors import UnsupportedError
from fewpair.model.file.archive import Archive
from fewpair.model.file.manifest import Clock
from fewpair.model.inputs.encoding import Given
from fewpair.model.inputs.posterior import Posterior
from fewpair.model.joint.errors import FitErrors, SharedErrors
from fewpair.model.joint.following import following
from fewpair.model.joint.targets import Targets
from fewpair.model.mixture.distribution import MixtureDistribution
from fewpair.model.mixture.known import Chunk, GivenKnown

# How many numbers an array may hold: of what some draws share, and of some rows' scores.
_SHARED_NUMBERS, _CHUNK_NUMBERS = 2**19, 2**17
_LATEST, _FAR = 1e15, 1e6  # in steps of time


@dataclass(frozen=True)
class Joint:
    """The parts of a model that joint draws need."""

    mixture: MixtureDistribution
    posterior: Posterior
    errors: FitErrors
    clock: Clock

    @staticmethod
    def read(archive: Archive, mixture: Distribution, posterior: Posterior) -> "Joint | None":
        manifest = archive.manifest
        if not manifest.joint or not isinstance(mixture, MixtureDistribution):
            return None
        sizes = len(Targets(mixture.width, mixture.y)), manifest.posterior.basis
        return Joint(
            mixture, posterior, FitErrors.read(archive, manifest.joint, *sizes), manifest.clock
        )

    def seconds(self, rows: int, n: int) -> float:
        """Roughly what drawing jointly adds to the time of the rows' densities."""
        targets, terms, _ = self.errors.roots.shape
        # Rows that are far apart in time each need a generator for every lifetime.
        row = (
            len(self.errors.spec.lifetimes) * (3e-5 + 1e-7 * n * targets)
            + targets * terms**2 * PRODUCT
        )
        cell = 1e-7 + self.mixture.usual_size * 1e-8 + targets * PRODUCT
        return 1e-3 + rows * row + n * targets * (5e-6 + rows * cell)

    @property
    def targets(self) -> Targets:
        return Targets(self.mixture.width, self.mixture.y)


def required(joint: Joint | None, field: str) -> Joint:
    if joint is None:
        raise UnsupportedError(
            "this model can't draw rows jointly, being neural, from an earlier release or of a y "
            "with one label: train it again with the mixture method",
            field=field,
        )
    return joint


class JointDraws:
    """`count` draws of one table. If `corrected`, they are centred as its held-out residuals were.

    That undoes the fit's shrinkage, which helps a prediction for one row but biases a coefficient.
    """

    def __init__(
        self, joint: Joint, count: int, rng: np.random.Generator, corrected: bool = False
    ) -> None:
        self._joint, self._targets, self.count = joint, joint.targets, count
        self._rng, seed = rng, int(rng.integers(2**63))
        self._rows = 0
        targets, terms, _ = joint.errors.roots.shape
        self._batch = min(count, max(1, _SHARED_NUMBERS // max(1, targets * (terms + targets))))
        # Only the last is kept, since those of all draws may not fit in memory.
        self._shared = lru_cache(1)(
            lambda start: SharedErrors(
                joint.errors, min(self._batch, count - start), [seed, start], corrected
            )
        )

    def sample(
        self, of: OverImputations | GivenKnown, given: Given, times: Callable[[], Floats | None]
    ) -> Floats:
        """[row, draw, y] for the next rows. Without times, each is one step after the last."""
        mixture, steps = self._joint.mixture, self._rows + np.arange(len(given), dtype=float)
        self._rows += len(given)
        if self._joint.errors.spec.lifetimes and (known := times()) is not None:
            # A row with no time is put far from all the others.
            known = (known / self._joint.clock.step).clip(-_LATEST, _LATEST)
            steps = np.where(np.isnan(known), _LATEST + steps * _FAR, known)
        found = np.empty((len(given), self.count, len(mixture.y.columns)))
        for start in range(0, self.count, self._batch):
            draws, shared = slice(start, start + self._batch), self._shared(start)
            for chunk, variants in self._chunks(of, given):
                points, sources = self._points(chunk, given, steps, shared)
                if mixture.low_rank:
                    assert variants
                    lifted = mixture.lifted(chunk.mixture, variants)
                    points = lifted.lifted(points, sources, self._rng)
                cells = of.known[chunk.rows, None] if isinstance(of, GivenKnown) else None
                if isinstance(of, GivenKnown) and of.limited[chunk.rows].any():
                    # Such a cell takes its value in the variant that was drawn.
                    tried = chunk.points[sources]
                    points = np.where(np.isnan(tried), points, tried)
                found[chunk.rows, draws] = mixture.y.decode(points, cells)
        return found

    def _chunks(
        self, of: OverImputations | GivenKnown, given: Given
    ) -> Iterator[tuple[Chunk, Given | None]]:
        mixture = self._joint.mixture
        most = _CHUNK_NUMBERS // (max(self._batch, mixture.usual_size) * len(mixture.y.columns))
        if isinstance(of, GivenKnown):
            yield from ((chunk, None) for chunk in of.chunks(given, of.points, max(1, most)))
            return
        for rows, variants, count in of.parts(given):
            step = max(1, most // count)
            for start in range(0, len(rows), step):
                own = variants.take(slice(start * count, (start + step) * count))
                empty = np.full((len(own), mixture.width + len(mixture.y.sizes)), np.nan)
                answered, equal = rows[start : start + step], np.zeros(len(own))
                yield Chunk(answered, mixture.at(own), empty, count, equal), own

    def _points(
        self, chunk: Chunk, given: Given, steps: Floats, shared: SharedErrors
    ) -> tuple[Floats, Integers]:
        errors, targets, rows = self._joint.errors, self._targets, chunk.rows
        known, drawn, unknown = targets.split(np.isnan(chunk.points[0]), errors.spec.order)
        residuals = np.zeros((len(rows), 0))
        if known and drawn:
            residuals = (targets.of(chunk.points) - targets.means(chunk.mixture))[:, known]
            residuals = residuals.reshape(len(rows), chunk.count, -1).mean(axis=1)
        scores = np.zeros((0, len(rows), shared.count), np.float32)
        if drawn:
            basis = self._joint.posterior.basis(given.features[rows])
            scores = shared.scores(basis, steps[rows], known + drawn, residuals, self._rng)
        return following(chunk.conditioned(), unknown, scores, self._rng)
