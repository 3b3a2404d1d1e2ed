"""What a model gives for some rows of x: an immutable distribution of y."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.model.cells import UNSEEN, Rows
from fewpair.model.columns import Outcomes
from fewpair.model.distribution.contract import Gaussians, Summary
from fewpair.model.distribution.missing_x import OverImputations
from fewpair.model.errors import InputError, UnsupportedError, nearest
from fewpair.model.inputs.encoding import Encoded
from fewpair.model.inputs.posterior import Posterior
from fewpair.model.inputs.y_reader import Known, YReader
from fewpair.model.joint.draws import Joint, JointDraws, required
from fewpair.model.mixture.distribution import IMPOSSIBLE
from fewpair.model.mixture.known import GivenKnown
from fewpair.model.mixture.labels import spans

Seed = int | np.random.Generator | None
_unseeded = np.random.default_rng()


def generator(n: int, seed: Seed) -> np.random.Generator:
    """For `n` draws a row. Both are checked."""
    if not isinstance(n, int | np.integer) or n < 1:
        raise InputError("n must be a whole number, at least 1", field="n")
    if isinstance(seed, int | np.integer) and seed < 0:
        raise InputError("seed must not be negative", field="seed")
    return _unseeded if seed is None else np.random.default_rng(seed)


@dataclass(frozen=True)
class Conditional:
    """y given each of some rows of x. Everything is in the user's units, unless it says not."""

    encoded: Encoded
    distribution: OverImputations | GivenKnown
    y_reader: YReader
    categories: dict[str, list[str]]
    posterior: Posterior
    outcomes: Outcomes
    joint: Joint | None
    times: Callable[[], Floats | None]  # only read when they are needed

    def __len__(self) -> int:
        return len(self.encoded.given)

    @property
    def unfamiliar(self) -> Flags:
        """[row]: whether the row is unlike the training data, so that its answer is a guess."""
        return self.encoded.unfamiliar

    @property
    def unseen(self) -> Flags:
        """[row]: whether the row has a category that no training pair had."""
        return self.encoded.unseen

    @property
    def fillings(self) -> Integers:
        """[row]: how many imputations of its missing values the row's answer mixes."""
        return self.distribution.imputations(self.encoded.given)

    @property
    def patterns(self) -> int:
        """How many different sets of known numbers its rows have."""
        return self.distribution.patterns if isinstance(self.distribution, GivenKnown) else 0

    def sample(self, n: int = 1, seed: Seed = None, joint: bool = False) -> Floats:
        """Draws [row, draw, y]. The same rows, n and seed give the same ones.

        With `joint`, the rows of one draw share the fit's error, and errors persist in time. Each
        row's own distribution is the same either way.
        """
        rng = generator(n, seed)
        if joint:
            return self.continued(JointDraws(required(self.joint, "joint"), n, rng))
        return self.distribution.sample(self.encoded.given, n, rng)

    def continued(self, draws: JointDraws) -> Floats:
        """[row, draw, y]: those draws of a table, at these next rows of it."""
        return draws.sample(self.distribution, self.encoded.given, self.times)

    def at_times(self, times: Floats | None) -> "Conditional":
        """For rows whose times [row] were read apart from their x."""
        return replace(self, times=lambda: times)

    def log_prob(self, y: Rows) -> Floats:
        """The log-density [row] of the filled cells of y [row, y], but for any that are known."""
        partial = isinstance(self.distribution, GivenKnown)
        return self.parsed_log_prob(self.y_reader.known(y, len(self), partial=partial))

    def parsed_log_prob(self, y: Known) -> Floats:
        """The same, for parsed cells. One beyond a limit counts by the probability of that."""
        if y.sides is None:
            return self.distribution.log_prob(self.encoded.given, y.values)
        if isinstance(self.distribution, GivenKnown):
            message = "with known cells, y must have exact values, and not limits such as <0.5"
            raise UnsupportedError(message, field="y")
        # By the chain rule: the exact cells, and then each of the others given those before.
        values = np.where(y.sides, np.nan, y.values)
        found = self.distribution.log_prob(self.encoded.given, values)
        for at in np.flatnonzero(y.sides.any(axis=0)):
            before = self.given(Known(values, y.sides)) if (values == values).any() else self
            limits = np.nan_to_num(np.where(y.sides < 0, np.nextafter(y.values, -np.inf), y.values))
            below, side = before.distribution.cdf(self.encoded.given, limits)[:, at], y.sides[:, at]
            chances = np.select([side < 0, side > 0], [below, 1 - below], 1.0)
            found = found + np.log(chances.clip(min=np.exp(-IMPOSSIBLE)))
            values[:, at] = y.values[:, at]
        return found

    def given(self, y: Known) -> "Conditional":
        """Also given these cells of y. A new label counts as empty, and is flagged."""
        cells, sides = y
        assert isinstance(self.distribution, OverImputations)
        new = (cells == UNSEEN) & self._is_label
        encoded = replace(self.encoded, unseen=self.unseen | new.any(axis=1))
        # A limit may lie far out, and still hold the row's own value.
        exact = self.outcomes.numbers_of(cells if sides is None else np.where(sides, np.nan, cells))
        encoded, too_far = self.posterior.with_known(encoded, self.outcomes.numbers.encode(exact))
        known = GivenKnown(self.distribution, np.where(new, np.nan, cells), too_far, sides)
        return replace(self, encoded=encoded, distribution=known)

    def around(self, y: Known) -> "Conditional":
        """For drawing only what is not known. Any model can, if no row is partly filled."""
        empty = np.isnan(y.values)
        has_new = ((y.values == UNSEEN) & self._is_label).any()
        is_partial = (empty.any(axis=1) & ~empty.all(axis=1)).any()
        return self.given(y) if has_new or is_partial or y.sides is not None else self

    def completed(self, known: Floats, draws: Floats) -> Floats:
        """[row, draw, y]: the exact cells among those that it is `around`, and else the draws."""
        limited = self.distribution.limited if isinstance(self.distribution, GivenKnown) else False
        return np.where((np.isnan(known) | limited)[:, None], draws, known[:, None])

    @property
    def _is_label(self) -> list[bool]:
        return [name in self.categories for name in self.y_reader.names]

    def probabilities(self, column: str) -> Floats:
        """[row, category], in the order of `y_categories`."""
        if column not in self.categories:
            hint = nearest(column, self.categories) if self.categories else "y has only numbers"
            raise InputError(f"y has no category {column[:80]!r}; {hint}", field="column")
        return self._probabilities[column].copy()

    @cached_property
    def _probabilities(self) -> dict[str, Floats]:
        found = self.distribution.probabilities(self.encoded.given)
        own = spans(tuple(map(len, self.categories.values())))
        return {name: found[:, span] for name, span in zip(self.categories, own, strict=True)}

    def summary(self, quantiles: Sequence[float] = ()) -> Summary:
        """Mean, standard deviation and quantiles together, for the cost of one."""
        if not all(0 < level < 1 for level in quantiles):
            raise InputError("quantiles must be above 0 and below 1", field="quantiles")
        return self.distribution.summary(self.encoded.given, list(quantiles))

    def mean(self) -> Floats:
        """[row, y]"""
        return self.distribution.mean(self.encoded.given)

    def std(self) -> Floats:
        """[row, y]"""
        return self.summary().std

    def quantiles(self, levels: float | Sequence[float]) -> Floats:
        """[row, level, y]"""
        return self.summary(np.ravel(levels).tolist()).quantiles

    def cdf(self, y: Rows) -> Floats:
        """Each column's own P(Y ≤ y) [row, y], and NaN where y is empty.

        A category's labels are in the order of `y_categories`.
        """
        values = self.y_reader(y, len(self), partial=True)
        self.y_reader.require_seen(values)
        found = self.distribution.cdf(self.encoded.given, np.nan_to_num(values))
        return np.where(np.isnan(values), np.nan, found)

    def mixture(self) -> list[Gaussians]:
        """The Gaussian mixture itself, in the transformed space."""
        return self.distribution.gaussians(self.encoded.given)
