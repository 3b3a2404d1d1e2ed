"""Draws of a mixture that follow given normal scores: a higher score gives a higher value.

If a draw's scores are independent and standard normal, it has exactly the mixture's distribution.
So rows can share their errors through the scores, and each keeps its own distribution.

Inverting each column's CDF would do this at many times the cost. Instead a score and a fresh normal
are rotated into two independent normals. One picks among the Gaussians, in the order of their
means, and the other is the noise within the one picked. The value then reweighs the Gaussians for
the next column.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from fewpair.model.arrays import Floats, Integers, accumulate, choose, log_sum_exp, reached, softmax
from fewpair.model.mixture.conditioned import Conditioned, ConditionedPart
from fewpair.model.mixture.labels import spans

# After so many numbers little doubt is left about the Gaussian, and the rest only add its noise.
_STEPS = 4
_CACHED_NUMBERS = 2**18
_TINY = 1e-30


@dataclass(frozen=True)
class Unknown:
    """The columns of a point that are to be drawn, in turn."""

    labels: list[int]  # among the label columns. Each takes a score for every label but its last
    numbers: list[int]


def following(
    mixture: Conditioned, unknown: Unknown, scores: Floats, rng: np.random.Generator
) -> tuple[Floats, Integers]:
    """Scores [score, row, draw] → points [row, draw, point], and the variant of each."""
    (_, rows, count), parts = scores.shape, mixture.parts
    scores, sources = scores.reshape(len(scores), rows * count), np.arange(rows).repeat(count)
    picked = np.zeros_like(sources)
    if mixture.pooled * len(parts) > 1:
        masses = np.array([log_sum_exp(each.log_weights, (0, 1, 2)) for each in parts])
        masses = (masses + mixture.priors).reshape(len(parts), rows, mixture.pooled)
        masses = masses.transpose(2, 0, 1).reshape(-1, rows).repeat(count, axis=1)
        variants, picked = np.divmod(choose(masses, rng.random(len(sources))), len(parts))
        sources = sources * mixture.pooled + variants
    points = np.zeros((mixture.columns, len(sources)))
    for at, part in enumerate(parts):
        if len(own := np.flatnonzero(picked == at)):
            gaussians = _Gaussians(part, unknown)
            step = max(16, _CACHED_NUMBERS // len(gaussians.weights))
            for start in range(0, len(own), step):
                some = own[start : start + step] if len(own) < len(sources) else None
                draws = slice(start, start + step) if some is None else some
                points[:, draws] = gaussians.draw(sources[draws], scores[:, draws], rng)
    return points.T.reshape(rows, count, -1), sources.reshape(rows, count)


class _Gaussians:
    """Those of one part, at each of its rows. Arrays are float32, with Gaussians first."""

    def __init__(self, conditioned: ConditionedPart, unknown: Unknown) -> None:
        self._part, self._unknown = conditioned.part, unknown
        logits = conditioned.log_weights
        self._shape = logits.shape[:3]  # spread, gate, component
        self.weights = softmax(logits.reshape(-1, logits.shape[-1]), 0)
        if unknown.numbers:
            means, self._roots = conditioned.gaussians(unknown.numbers)
            # About the row's own mean, so that float32 keeps the digits of a y with little noise.
            self._centre = np.einsum("kr,kcr->cr", self.weights, means)
            self._means = (means - self._centre).astype(np.float32).swapaxes(0, 1)

    def draw(self, rows: Integers, scores: Floats, rng: np.random.Generator) -> Floats:
        """[point, draw], for each draw's row and its scores [score, draw]."""
        potential, unknown = self._part.potential, self._unknown
        sizes, width = potential.labels.sizes if potential.labels else (), len(potential.centre)
        points = np.zeros((width + len(sizes), len(rows)))
        # Until a first column is drawn, a row's draws have the same weights.
        cases, shared = np.arange(rows.min(), rows.max() + 1), rows - rows.min()
        weights = self.weights[:, cases]
        for column in unknown.labels:
            own, scores = np.split(scores, [sizes[column] - 1])
            points[width + column], weights = self._label(column, weights, cases, shared, own)
            cases, shared = rows, np.arange(len(rows))
        if unknown.numbers:
            u = self._numbers(weights, cases, shared, scores, rng) + self._centre.take(rows, axis=1)
            if stretch := self._part.stretch and self._part.stretch[:, unknown.numbers]:
                u = u * stretch.scales.T.take(rows, axis=1) + stretch.offsets.T.take(rows, axis=1)
            points[unknown.numbers] = u
        return points

    def _label(
        self, column: int, weights: Floats, cases: Integers, shared: Integers, scores: Floats
    ) -> tuple[Integers, Floats]:
        """Each label in turn is taken if its score is high enough. Also gives the new weights."""
        labels = self._part.potential.labels
        assert labels
        tilts = self._part.tilts[:, spans(labels.sizes)[column]].take(cases, axis=2)
        table, factors = labels.table(column), labels.factors(tilts)
        weights = weights.reshape(*self._shape, -1) / (table @ factors)
        masses = (table.T @ weights.sum(axis=0) * factors).sum(axis=0)
        chances = masses[:-1] / (masses[::-1].cumsum(axis=0)[:0:-1] + 1e-300)
        passed = scores < -ndtri(np.minimum(chances, 1)).take(shared, axis=1)
        codes = np.logical_and.accumulate(passed).sum(axis=0)
        weights = weights.take(shared, axis=3) * table.take(codes, axis=1)
        weights = (weights * factors[:, None, codes, shared]).reshape(-1, len(codes))
        return codes, (weights / weights.sum(axis=0)).astype(np.float32)

    def _numbers(
        self,
        weights: Floats,
        cases: Integers,
        shared: Integers,
        scores: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        """[number, draw]. `weights` [Gaussian, case] are those of each draw's `shared` case."""
        rows, draws, steps = cases[shared], np.arange(len(shared)), min(_STEPS, len(scores))
        u = np.empty_like(scores)
        noises: list[Floats] = []  # [Gaussian, draw]: what each would need, to give each number
        for at in range(steps):
            deviations, means = self._roots[:, at, at], self._means[at].take(cases, axis=1)
            for before, noise in enumerate(noises):
                means += self._roots[:, at, before, None] * noise
            picked, within = _pick(weights, means, deviations, shared, scores[at], rng)
            u[at] = means.take(picked * len(cases) + shared) + deviations.take(picked) * within
            if at + 1 == len(scores):
                return u
            logits = np.log((weights + _TINY) / deviations[:, None])
            if not at:
                logits, means = logits.take(shared, axis=1), means.take(shared, axis=1)
                cases, shared = rows, draws
            # In place, since these arrays are most of the work.
            means -= u[at]
            means /= -deviations[:, None]
            noises.append(means)
            logits -= 0.5 * means * means
            weights = softmax(logits, 0)
        noise = np.vstack([*(each[picked, draws] for each in noises), scores[steps:]])
        u[steps:] = self._means[steps:, picked, rows]
        u[steps:] += np.einsum("dij,jd->id", self._roots[:, steps:].take(picked, axis=0), noise)
        return u


def _pick(
    weights: Floats,
    means: Floats,
    deviations: Floats,
    shared: Integers,
    scores: Floats,
    rng: np.random.Generator,
) -> tuple[Integers, Floats]:
    """Each draw's Gaussian, and its standard normal noise within that."""
    moments = weights * means
    between = np.maximum(np.einsum("kc,kc->c", moments, means) - moments.sum(axis=0) ** 2, 0)
    share = between / (between + deviations**2 @ weights)
    among, within = np.sqrt(share).take(shared), np.sqrt(1 - share).take(shared)
    fresh = rng.standard_normal(len(scores), np.float32)
    order = np.argsort(moments.sum(axis=1) / (weights.sum(axis=1) + _TINY))
    totals = accumulate(weights[order]).take(shared, axis=1)
    place = reached(totals, ndtr(among * scores + within * fresh))
    return order.take(place), within * scores - among * fresh
