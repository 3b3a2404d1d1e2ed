"""The rest of y, given some rows of x and their filled cells of y."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers, patterns_of, truncated_normal
from fewpair.model.distribution.contract import Gaussians, Summary
from fewpair.model.distribution.drawn_summary import cdf_of, summary_of
from fewpair.model.distribution.missing_x import OverImputations
from fewpair.model.errors import UnsupportedError
from fewpair.model.inputs.encoding import Given
from fewpair.model.mixture.conditioned import Conditioned
from fewpair.model.mixture.distribution import IMPOSSIBLE, MixtureDistribution
from fewpair.model.mixture.low_rank import too_wide
from fewpair.model.mixture.mixture import Mixture

_CHUNK_NUMBERS = 2**18
# A rounded cell stands for an interval of u. One wider than this is tried at several points.
_CENSORED, _POINTS = 0.25, 16
_PROPOSAL = 1.3  # those points are spread by the row's own distribution, this much widened
_RELATION_DRAWS = 2000


@dataclass(frozen=True)
class Chunk:
    """Some rows with one pattern of known numbers, each as `count` variants."""

    rows: Integers
    mixture: Mixture
    points: Floats
    count: int
    log_priors: Floats

    def conditioned(self, points: Floats | None = None) -> Conditioned:
        own = self.points if points is None else points
        return Conditioned(self.mixture, own, self.count, self.log_priors)


class GivenKnown:
    """Answers as `OverImputations` does, for the rows that `known` [row, y] belongs to."""

    def __init__(
        self, plain: OverImputations, known: Floats, ignored: Flags, sides: Integers | None = None
    ) -> None:
        """The cells of `ignored` rows come back as they are, but say nothing of the rest.

        A cell on a side of its limit is only known to lie there, and is drawn.
        """
        if not isinstance(plain.inner, MixtureDistribution):
            message = "a neural model can't use known cells of y: train with the mixture method"
            raise UnsupportedError(message, field="known")
        if plain.inner.low_rank:
            raise too_wide("use known cells of y")
        self.plain, self._inner = plain, plain.inner
        self._y = y = plain.inner.y
        evidence = np.where(ignored[:, None], np.nan, known)
        self.points = y.encode(evidence)
        if sides is None:
            self.limited = np.zeros(known.shape, bool)
            self._low, self._high = y.numbers.intervals(y.numbers_of(evidence))
        else:
            self.limited = (sides != 0) & ~np.isnan(evidence)
            self._low, self._high = y.numbers.beyond(
                y.numbers_of(evidence), y.numbers_of(sides.astype(float))
            )
        self.known = np.where(self.limited, np.nan, known)
        self._censored = self._high - self._low > _CENSORED

    @property
    def patterns(self) -> int:
        """How many different sets of numbers are known. Each costs a factorisation."""
        return len(patterns_of(np.isnan(self.points[:, : self._y.width]))[0])

    def imputations(self, given: Given) -> Integers:
        """[row]: how many variants of it are mixed, for missing x or interval-censored cells."""
        counts = self.plain.imputations(given)
        return np.where((counts == 1) & self._censored.any(axis=1), _POINTS, counts)

    def chunks(
        self, given: Given, also: Floats | None = None, most: int = _CHUNK_NUMBERS
    ) -> Iterator[Chunk]:
        """Rows are grouped by their known numbers, and by the cells that are filled in `also`.

        A chunk has at `most` so many.
        """
        counts, width = self.imputations(given), self._y.width
        incomplete = self.plain.imputations(given) > 1
        keys = [np.isnan(each) for each in (self.points[:, :width], also) if each is not None]
        _, groups = patterns_of(np.c_[*keys, incomplete, counts > 1])
        for group in np.split(groups.argsort(kind="stable"), np.bincount(groups).cumsum()[:-1]):
            count = int(counts[group[0]])
            step = max(1, _CHUNK_NUMBERS // (count * self._inner.usual_size * min(width, 16)))
            step = min(step, most)
            for start in range(0, len(group), step):
                rows = group[start : start + step]
                if incomplete[rows[0]]:
                    mixture = self._inner.at(self.plain.imputed(given, rows))
                    firsts = mixture.take(slice(None, None, count))
                else:
                    firsts = self._inner.at(given.take(rows))
                    mixture = (
                        firsts.take(np.arange(len(rows)).repeat(count)) if count > 1 else firsts
                    )
                points, log_priors = self._variants(rows, count, firsts)
                yield Chunk(rows, mixture, points, count, log_priors)

    def _variants(self, rows: Integers, count: int, firsts: Mixture) -> tuple[Floats, Floats]:
        """Points in each censored cell's interval, and the log of the length each stands for."""
        points = self.points[rows.repeat(count)]
        if count == 1 or not self._censored[rows].any():
            return points, np.zeros(len(points))
        columns = self._censored[rows].sum(axis=0) > 0
        at, repeated = np.flatnonzero(columns), rows.repeat(count)
        levels = np.tile((np.arange(count)[:, None] + 0.5) / count, len(columns))
        levels = np.tile(np.random.default_rng(0).permuted(levels, axis=0)[:, at], (len(rows), 1))
        own = firsts.marginals(columns)
        mean = own.average(own.means)
        variance = own.average((own.means - mean) ** 2 + own.deviations**2)
        mean, deviation = mean.T.repeat(count, 0), _PROPOSAL * np.sqrt(variance).T.repeat(count, 0)
        cells = np.ix_(repeated, at)
        censored, u = self._censored[cells], points[:, at]
        low, high = self._low[cells][censored], self._high[cells][censored]
        u[censored] = truncated_normal(
            mean[censored], deviation[censored], low, high, levels[censored]
        )
        points[:, at] = u
        return points, (np.where(censored, (u - mean) / deviation, 0.0) ** 2).sum(axis=1) / 2

    def sample(self, given: Given, n: int, rng: np.random.Generator) -> Floats:
        draws = np.empty((len(given), n, len(self._y.columns)))
        for chunk in self.chunks(given):
            points = chunk.conditioned().sample(n, rng)
            draws[chunk.rows] = self._y.decode(points, self.known[chunk.rows, None])
        return draws

    def log_prob(self, given: Given, y: Floats) -> Floats:
        """Of the cells that are filled in `y` and not known."""
        y = np.where(np.isnan(self.known) & ~self.limited, y, np.nan)
        asked, found = self._y.encode(y), np.empty(len(y))
        for chunk in self.chunks(given, asked[:, : self._y.width]):
            own = asked[chunk.rows.repeat(chunk.count)]
            both = chunk.conditioned(np.where(np.isnan(own), chunk.points, own))
            found[chunk.rows] = both.log_evidence - chunk.conditioned().log_evidence
        return found + self._y.log_jacobian(y) - IMPOSSIBLE * self._y.impossible(y)

    def probabilities(self, given: Given) -> Floats:
        found = np.empty((len(given), sum(self._y.sizes)))
        for chunk in self.chunks(given):
            found[chunk.rows] = self._inner.pooled_probabilities(chunk.conditioned(), chunk.count)
        return found

    def summary(self, given: Given, levels: Sequence[float]) -> Summary:
        found = Summary.empty(len(given), len(levels), len(self._y.columns))
        for chunk in self.chunks(given):
            conditioned = chunk.conditioned()
            own = self._inner.summarised(conditioned, len(chunk.rows), levels, chunk.count)
            if columns := self._without_formula(chunk.rows):
                drawn = summary_of(self._draws(conditioned, chunk.rows), levels)
                own.take_columns(drawn, columns)
            found.put(chunk.rows, own)
        rest = np.isnan(self.known)
        return Summary(
            np.where(rest, found.mean, self.known),
            np.where(rest, found.std, 0.0),
            np.where(rest[:, None], found.quantiles, self.known[:, None]),
        )

    def mean(self, given: Given) -> Floats:
        return self.summary(given, ()).mean

    def cdf(self, given: Given, y: Floats) -> Floats:
        found = np.empty(y.shape)
        for chunk in self.chunks(given):
            conditioned, limits = chunk.conditioned(), y[chunk.rows]
            own = self._inner.cumulated(conditioned, limits, chunk.count)
            if columns := self._without_formula(chunk.rows):
                own[:, columns] = cdf_of(self._draws(conditioned, chunk.rows), limits)[:, columns]
            found[chunk.rows] = own
        return np.where(np.isnan(self.known), found, self.known <= y)

    def _without_formula(self, rows: Integers) -> list[int]:
        """The columns that are in a relation, or beyond a limit in some of these rows."""
        return sorted({*self._y.related_at, *np.flatnonzero(self.limited[rows].any(axis=0))})

    def _draws(self, conditioned: Conditioned, rows: Integers) -> Floats:
        points = conditioned.sample(_RELATION_DRAWS, np.random.default_rng(0))
        return self._y.decode(points, self.known[rows, None])

    def gaussians(self, given: Given) -> list[Gaussians]:
        message = "the mixture is not listed for known cells of y: use sample or predict"
        raise UnsupportedError(message, field="known")
