"""Members of one architecture, each a closed-form conditional Gaussian mixture.

A member lives in its own coordinates z = (u − centre) · rotation, where u is the transformed y:

    z_mn(x) = w_n v_m(x) exp((a_mᵀ B_n a_m + 2 b_nᵀ a_m) / 2ε)
    π(z|x)  = Σ_mn z_mn(x) / Z(x) · N(z | b_n + B_n a_m(x), ε B_n)

Axes are named member, row, gate (m), component (n), spread and y.
"""

import bisect
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, Protocol

import numpy as np
from pydantic import Field

from fewpair.model.arrays import MAX_MAGNITUDE, Floats, Integers, choose, log_softmax, log_sum_exp
from fewpair.model.columns import Record
from fewpair.model.errors import ModelFileError

_CHUNK_NUMBERS = 2**20
_ONE = np.ones(1)

Weight = Annotated[float, Field(gt=0, le=MAX_MAGNITUDE)]


class Spread(Record):
    """With probability `weight`, every variance is multiplied by `factor`."""

    factor: float = Field(ge=1e-6, le=1e6)
    weight: Weight


class FamilySpec(Record):
    """A family's entry in the manifest."""

    name: str
    weights: list[Weight] = Field(min_length=1, max_length=64)
    gates: int = Field(ge=1, le=256)
    components: int = Field(ge=1, le=1024)
    # "log_v": the network gives log v_m. "shares": it gives log Σ_n z_mn, up to a constant.
    gate_output: Literal["log_v", "shares"] = "shares"
    spreads: list[Spread] = Field([Spread(factor=1.0, weight=1.0)], min_length=1, max_length=16)


@dataclass(frozen=True)
class Parameters:
    centres: Floats  # [member, y]
    rotations: Floats  # [member, y, y]
    log_weights: Floats  # log w_n [member, component]
    means: Floats  # b_n [member, component, y]
    variances: Floats  # the diagonal of B_n [member, component, y]


class _Terms(NamedTuple):
    log_shares: Floats  # log(z_mn / Z) [row, gate, component]
    slopes: Floats  # [row, gate, y]
    tilts: Floats  # [row, gate, component]


class Outputs(Protocol):
    """Takes `features` and `members`; gives gates [member, row, gate] and flat slopes."""

    max_rows: int

    def __call__(self, feeds: Mapping[str, np.ndarray]) -> Sequence[Floats]: ...


class Family:
    """Without a network, a_m = 0, and the family is a plain mixture that ignores x."""

    def __init__(
        self,
        spec: FamilySpec,
        parameters: Parameters,
        network: Outputs | None,
        epsilon: float = 1.0,
    ) -> None:
        self.spec = spec
        self.parameters = parameters
        self.network = network
        self.members, self.width = parameters.centres.shape
        self.size = spec.gates * spec.components * len(spec.spreads)  # Gaussians in one member
        self.max_rows = max(1, _CHUNK_NUMBERS // (self.size + spec.gates * self.width))
        if network is not None:
            self.max_rows = min(self.max_rows, network.max_rows)
        # From here on ε is 1: the same model has slopes a_m / ε and variances ε B_n.
        self.epsilon = epsilon
        self.variances = parameters.variances * epsilon
        self.inverse_rotations = np.linalg.inv(parameters.rotations)
        if not abs(self.inverse_rotations).max() <= MAX_MAGNITUDE:
            raise ModelFileError("it has a rotation that can't be inverted")
        self._tilt = np.concatenate([self.variances / 2, parameters.means], axis=2)
        # For drawing: component logits are logit_table · [a², a, 1], and a draw of u is
        # (moment_table's three rows · [1, a, noise]) · inverse rotation.
        self.logit_table = np.concatenate([self._tilt, parameters.log_weights[..., None]], axis=2)
        offsets = parameters.means + parameters.centres[:, None] @ parameters.rotations
        self.moment_table = np.stack([offsets, self.variances, np.sqrt(self.variances)], axis=2)
        self._ids = np.arange(self.members, dtype=np.int64)
        self.factors = np.array([spread.factor for spread in spec.spreads])
        self.log_spread_weights = log_softmax(np.log([spread.weight for spread in spec.spreads]))
        self._spread_thresholds = np.exp(self.log_spread_weights[:-1]).cumsum().tolist()

    def _outputs(self, members: slice, features: Floats) -> tuple[Floats, Floats]:
        """Gate logits [member, row, gate] and slopes [member, row, gate, y], in float64.

        Members share most of a network's work, so one call for several saves most of it.
        """
        ids = self._ids[members]
        shape = (len(ids), len(features), self.spec.gates, self.width)
        if self.network is None:
            return np.zeros(shape[:3]), np.zeros(shape)
        gates, slopes = self.network({"features": features, "members": ids})
        scaled = np.divide(slopes.reshape(shape), self.epsilon, dtype=np.float64)
        return gates.astype(np.float64), scaled

    def _tilts(self, member: int, slopes: Floats) -> Floats:
        """½ aᵀ B_n a + b_nᵀ a, [..., component], as one matrix product."""
        stacked = np.concatenate([slopes * slopes, slopes], axis=-1)
        tilts = stacked.reshape(-1, 2 * self.width) @ self._tilt[member].T
        return tilts.reshape(*slopes.shape[:-1], -1)

    def _log_z(self, member: int, gates: Floats, tilts: Floats) -> Floats:
        """log z_mn [row, gate, component]."""
        terms = tilts + self.parameters.log_weights[member]
        if self.spec.gate_output == "shares":
            return log_softmax(gates)[..., None] + log_softmax(terms)
        return gates[..., None] + terms

    def log_partition(self, member: int, features: Floats) -> Floats:
        """log Z(x) [row]."""
        gates, slopes = self._outputs(slice(member, member + 1), features)
        return log_sum_exp(self._log_z(member, gates[0], self._tilts(member, slopes[0])), (1, 2))

    def _terms(self, members: slice, features: Floats) -> Iterator[tuple[int, slice, _Terms]]:
        """Each member's terms for each chunk of rows."""
        for start in range(0, len(features), self.max_rows):
            rows = slice(start, start + self.max_rows)
            outputs = self._outputs(members, features[rows])
            for member, gates, slopes in zip(range(self.members)[members], *outputs, strict=True):
                tilts = self._tilts(member, slopes)
                log_z = self._log_z(member, gates, tilts)
                log_shares = log_z - log_sum_exp(log_z, (1, 2))[:, None, None]
                yield member, rows, _Terms(log_shares, slopes, tilts)

    def log_prob(self, member: int, features: Floats, transformed: Floats) -> Floats:
        """log density of u [row, y] under one member and each of its spreads, [row, spread]."""
        chunks = self._terms(slice(member, member + 1), features)
        return np.vstack(
            [self._density(member, each, transformed[rows]) for _, rows, each in chunks]
        )

    def log_probs(self, features: Floats, transformed: Floats) -> Floats:
        """log density of u [row, y] under every member, [member, row]."""
        result = np.empty((self.members, len(features)))
        for member, rows, terms in self._terms(slice(None), features):
            by_spread = self._density(member, terms, transformed[rows])
            result[member, rows] = log_sum_exp(by_spread + self.log_spread_weights)
        return result

    def _density(self, member: int, terms: _Terms, transformed: Floats) -> Floats:
        rotation, means = self.parameters.rotations[member], self.parameters.means[member]
        variances = self.variances[member]
        log_volumes = np.log(2 * math.pi * variances).sum(axis=1) / 2
        z = (transformed - self.parameters.centres[member]) @ rotation
        to_means = (z * z) @ (0.5 / variances).T - z @ (means / variances).T
        to_means += (means * means / variances).sum(axis=1) / 2
        # ½ |z − b_n − B_n a_m|² in units of B_n, with no [row, gate, component, y] array.
        halves = to_means[:, None] - np.vecdot(terms.slopes, z[:, None])[..., None] + terms.tilts
        heights = terms.log_shares - log_volumes
        sums = np.column_stack([log_sum_exp(heights - halves / f, (1, 2)) for f in self.factors])
        return sums - self.width * np.log(self.factors) / 2 + np.linalg.slogdet(rotation).logabsdet

    def components(self, features: Floats) -> tuple[Floats, Floats]:
        """Weights [member, row, gate, component] and slopes [member, row, gate, y]."""
        shape = (self.members, len(features), self.spec.gates)
        weights, slopes = np.empty((*shape, self.spec.components)), np.empty((*shape, self.width))
        for member, rows, terms in self._terms(slice(None), features):
            weights[member, rows], slopes[member, rows] = np.exp(terms.log_shares), terms.slopes
        return weights, slopes

    def sample(
        self, member: int, features: Floats, rows: Integers, rng: np.random.Generator
    ) -> Floats:
        """One draw of u for each entry of `rows`, which indexes at most `max_rows` features."""
        return self._draw(member, *self._gate_logits(member, features), rows, rng)

    def sample_members(
        self, members: Integers, features: Floats, rows: Integers, rng: np.random.Generator
    ) -> Floats:
        """As `sample`, with a member for each draw, and one call of the network for them all."""
        draws = np.empty((len(rows), self.width))
        first, last = int(members.min()), int(members.max())
        outputs = self._outputs(slice(first, last + 1), features)
        for member, gates, slopes in zip(range(first, last + 1), *outputs, strict=True):
            own, logits = np.flatnonzero(members == member), self._masses(member, gates, slopes)
            for start in range(0, len(own), self.max_rows):
                some = own[start : start + self.max_rows]
                draws[some] = self._draw(member, logits, slopes, rows[some], rng)
        return draws

    def _draw(
        self, member: int, gates: Floats, slopes: Floats, rows: Integers, rng: np.random.Generator
    ) -> Floats:
        uniform, width = rng.random((3, len(rows))), self.width
        gate = choose(gates.T.take(rows, axis=1), uniform[0])
        # Draws run along the last axis from here, where NumPy's loops are long.
        powers = np.ones((2 * width + 1, len(rows)))
        slope = powers[width:-1]
        slope[:] = slopes.reshape(-1, width).take(rows * self.spec.gates + gate, axis=0).T
        np.square(slope, out=powers[:width])
        component = choose(self.logit_table[member] @ powers, uniform[1])
        offsets, variances, z = self.moment_table[member].transpose(1, 2, 0).take(component, axis=2)
        z *= rng.standard_normal(z.shape)
        z *= np.sqrt(self.factors).take(np.searchsorted(self._spread_thresholds, uniform[2]))
        z += offsets
        z += variances * slope
        return z.T @ self.inverse_rotations[member]

    def sample_one(self, member: int, features: Floats, rng: np.random.Generator) -> Floats:
        """One draw of u [y] for a single row. The greatest logit plus Gumbel noise is a draw."""
        gates, slopes = self._gate_logits(member, features)
        gumbel = rng.gumbel(size=self.spec.gates + self.spec.components)
        slope = slopes[0, (gates[0] + gumbel[: self.spec.gates]).argmax()]
        logits = self.logit_table[member].dot(np.concatenate([slope * slope, slope, _ONE]))
        moments = self.moment_table[member, (logits + gumbel[self.spec.gates :]).argmax()]
        factor = self.spec.spreads[bisect.bisect(self._spread_thresholds, rng.random())].factor
        noise = rng.normal(0.0, math.sqrt(factor), self.width)
        z = moments[0] + moments[1] * slope + moments[2] * noise
        return z.dot(self.inverse_rotations[member])

    def draw_slopes(self, members: Integers, features: Floats, rng: np.random.Generator) -> Floats:
        """A gate's slope [row, y] for each row and its entry in the sorted `members`.

        One call of the network serves all the members, which suits only a few rows.
        """
        if self.network is None:
            return np.zeros((len(members), self.width))
        first, rows = members[0], np.arange(len(members))
        feeds = {"features": features, "members": self._ids[first : members[-1] + 1]}
        gates, slopes = self.network(feeds)
        own = members - first, rows
        slopes = slopes[own].reshape(len(rows), -1, self.width)
        slopes = np.divide(slopes, self.epsilon, dtype=np.float64)
        if self.spec.gates == 1:
            return slopes[:, 0]
        logits = gates[own] + rng.gumbel(size=gates.shape[1:])
        if self.spec.gate_output == "log_v":
            table = self.logit_table[members].mT
            powers = np.concatenate([slopes * slopes, slopes], axis=2)
            logits += log_sum_exp(powers @ table[:, :-1] + table[:, -1:])
        return slopes[rows, logits.argmax(axis=1)]

    def _gate_logits(self, member: int, features: Floats) -> tuple[Floats, Floats]:
        gates, slopes = self._outputs(slice(member, member + 1), features)
        return self._masses(member, gates[0], slopes[0]), slopes[0]

    def _masses(self, member: int, gates: Floats, slopes: Floats) -> Floats:
        """log Σ_n z_mn [row, gate], up to a constant."""
        if self.spec.gate_output == "shares":
            return gates
        return log_sum_exp(self._log_z(member, gates, self._tilts(member, slopes)))
