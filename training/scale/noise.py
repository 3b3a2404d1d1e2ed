"""How much wider or narrower each row's answer is than the members make it.

Two things count. The noise may depend on x, which is learned from the held-out errors. And far from
the pairs the relation itself is a guess, by more the farther the row and the less straight the
relation.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from fewpair.model.arrays import Floats, Integers
from fewpair.model.file.graph import Graph
from fewpair.model.mixture.potential import Potential
from fewpair.training.preprocess.problem import Problem
from fewpair.training.preprocess.rough import standardised

_FREEDOM = 6.0  # of the Student t that standardised errors are taken to follow
# Of the log deviation: the prior's variances for a covariate's slope and its curvature.
_PRIORS = np.array([1e4, 0.4**2, 0.1**2])
_ROUNDS, _NEWTON_STEPS = 2, 5
_MAX_COVARIATES = 64
_MAX_LOG_SCALE, _WORTH_HAVING, _FAINT = 3.0, 0.05, 0.01
# The variance that a remoteness of 1 adds: shares of what a curve explains beyond a straight line,
# and of all that is explained, up to a multiple of the noise.
_CURVED, _EXPLAINED, _HIDDEN = 2.0, 1.5, 6.0
# Knowing nothing of a row adds no more than y's own variance does: at most so many times that,
# and a share of the square of a mean that a trend has carried far.
_ROOM, _ROOM_FAR_OUT = 3.0, 0.25
# The most variance in a bent column: a multiple of the noise's, and a share of the column's.
_BENT_NOISE, _BENT_ADDED = 4.0, 0.4
_WIDEST_BENT = 1.3  # a deviation, in asinh's units
_MANY = 10  # pairs of a category


@dataclass(frozen=True)
class Noise:
    """scale² = exp(2 ([g, g²] · weights + bias) + features · rarity) + growth · remoteness²

    for each y column. g is the features and the predicted y, held within `low` and `high`.
    """

    low: Floats  # [feature + y]
    high: Floats
    weights: Floats  # [2 · (feature + y), y]
    bias: Floats  # [y]
    rarity: Floats  # [feature + y]: a category with few pairs has an uncertain effect
    growth: Floats  # [y]
    ceiling: Floats  # [y]: the greatest scale
    whole: Floats  # [y]: the scale that makes an answer as wide as all of y

    def scales(self, inputs: Floats, remoteness: Floats) -> Floats:
        """[row, feature + y] and [row] → [row, y]"""
        held = inputs.clip(self.low, self.high)
        doubled = (
            2 * (np.c_[held, held**2] @ self.weights + self.bias) + inputs @ self.rarity[:, None]
        )
        own = np.exp(doubled.clip(-2 * _MAX_LOG_SCALE, 2 * _MAX_LOG_SCALE))
        room = self.whole**2 * (_ROOM + _ROOM_FAR_OUT * inputs[:, -len(self.bias) :] ** 2)
        added = np.minimum(self.growth * remoteness[:, None] ** 2, room)
        return np.minimum(np.sqrt(own + added), self.ceiling)

    def emit(self, graph: Graph, inputs: str, remoteness: str) -> str:
        """The same as `scales`, with the remoteness as [row, 1]."""
        doubled = graph.constant(2 * self.bias)
        weights = self.weights.reshape(2, len(self.low), -1)
        if len(used := np.flatnonzero(weights.any(axis=(0, 2)))):
            held = graph.clip(
                graph("Gather", inputs, used, axis=1), self.low[used], self.high[used]
            )
            powers = graph("Concat", held, graph("Mul", held, held), axis=1)
            doubled = graph.affine(powers, 2 * np.concatenate(weights[:, used]), doubled)
        if self.rarity.any():
            doubled = graph.affine(inputs, np.tile(self.rarity[:, None], len(self.bias)), doubled)
        own = graph("Exp", graph("Clip", doubled, -2 * _MAX_LOG_SCALE, 2 * _MAX_LOG_SCALE))
        mean = graph("Slice", inputs, [len(self.low) - len(self.bias)], [len(self.low)], [1])
        far_out = graph("Mul", graph("Mul", mean, mean), _ROOM_FAR_OUT * self.whole**2)
        added = graph("MatMul", graph("Mul", remoteness, remoteness), self.growth[None])
        added = graph("Min", added, graph("Add", far_out, _ROOM * self.whole**2))
        return graph("Min", graph("Sqrt", graph("Add", own, added)), self.ceiling)

    def tamed(self, potential: Potential, problem: Problem) -> "Noise":
        """Never so wide that the potential's widest Gaussian, once unbent, has absurd moments."""
        _, variances = potential.moments(np.zeros((len(potential.means), len(self.bias), 1)))
        transforms, ceiling = problem.y.numbers.transforms, self.ceiling.copy()
        widest = (np.sqrt(variances.max(axis=(0, 1))) * transforms.unit)[transforms.bent]
        ceiling[transforms.bent] = np.minimum(
            ceiling[transforms.bent], np.maximum(_WIDEST_BENT / widest, 1)
        )
        return replace(self, ceiling=ceiling)


@dataclass(frozen=True)
class Guess:
    """Held-out predictions [pair, y] of the best regression, and of a straight one."""

    held_out: Floats
    straight: Floats
    chances: Floats  # [pair, label]: the classifiers'


def even_noise(guess: Guess, problem: Problem) -> Noise:
    """The same noise everywhere, and the growth with remoteness."""
    u = problem.transformed[: problem.pairs]
    both = guess.held_out, guess.straight
    left, left_by_line = (((u - each) ** 2).mean(axis=0) + 1e-14 for each in both)
    curved, explained = (np.maximum(each - left, 0) for each in (left_by_line, u.var(axis=0)))
    # Even a relation that looks straight may bend by about as much as the noise could hide.
    growth = _CURVED * curved / left + np.minimum(_EXPLAINED * explained / left, _HIDDEN)
    growth = np.full_like(growth, growth.mean()) if problem.one_scale else growth
    # In a bent column, a wide answer has a far tail that costs more than it covers.
    bent = np.array([column.transform.bent for column in problem.y.numbers.columns])
    ceiling = np.where(bent, np.sqrt(_BENT_NOISE + _BENT_ADDED / left), 1e6)
    ends, width = np.zeros(problem.x.width + len(left)), len(left)
    counts, rarity = problem.indicators.sum(axis=0), ends.copy()
    rarity[: len(counts)] = np.where(
        (counts > 0) & (counts < _MANY), np.log1p(1 / (counts + 1e-9)), 0
    )
    # Where all categories are rare, the held-out errors have it already.
    bias = np.full(width, -(problem.features[: problem.pairs] @ rarity[: len(counts)]).mean() / 2)
    weights = np.zeros((2 * len(ends), width))
    return Noise(ends, ends, weights, bias, rarity, growth, ceiling, left**-0.5)


def uneven_noise(
    even: Noise, inputs: Floats, errors: Floats, samples: Integers, *, one_scale: bool = False
) -> Noise | None:
    """From standardised held-out errors [pair, y]. None if they are alike for all `inputs`."""
    sizes = standardised(abs(errors))
    alike = float(np.clip((sizes[1:] * sizes[:-1]).mean(), 0, 0.9))
    # Neither replicates nor neighbours in time are separate evidence.
    worth = min(len(np.unique(samples)) / len(samples), (1 - alike) / (1 + alike))
    low, high, weights, bias = _log_scale_weights(inputs, errors, worth)
    if one_scale:
        weights[:], bias[:] = weights.mean(axis=1, keepdims=True), bias.mean()
    uneven = replace(even, low=low, high=high, weights=weights, bias=even.bias + bias)
    near = np.zeros(len(inputs))
    changes = np.log(uneven.scales(inputs, near) / even.scales(inputs, near)).std(axis=0)
    return uneven if changes.max() > _WORTH_HAVING else None


def _log_scale_weights(
    covariates: Floats, errors: Floats, worth: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """The first four fields of `Noise`, from standardised errors [pair, y].

    Each round averages over which one covariate matters, if any, by the evidence for it: first for
    all columns together, then for each. A pair counts as `worth` independent ones.
    """
    low, high = np.quantile(covariates, [0.03, 0.97], axis=0)
    # To a tenth of their range, so that they are no pair's own values.
    grid = 10.0 ** np.floor(np.log10(np.maximum(high - low, 1e-9)) - 0.7)
    low, high = np.floor(low / grid) * grid, np.ceil(high / grid) * grid
    held = covariates.clip(low, high)
    mean, deviation = held.mean(axis=0), held.std(axis=0)
    varied = deviation > 1e-6
    deviation = np.where(varied, deviation, 1.0)
    standard, width = (held - mean) / deviation * varied, errors.shape[1]
    # A rare category's indicator would otherwise have a prior as wide as its rarity.
    unit = np.maximum(1.0, abs(standard).max(axis=0) / 3)
    standard, deviation = standard / unit, deviation * unit
    basis = np.stack([np.ones_like(standard), standard, standard**2], axis=2).transpose(1, 0, 2)
    found, squares = np.zeros((len(basis), 3, width)), errors**2 + 1e-12
    # Columns whose errors grow together count as one.
    together = width / max(width, (standardised(abs(errors)).sum(axis=1) ** 2).mean())
    sets = [(slice(None), worth * together)] * _ROUNDS
    sets += [(slice(at, at + 1), worth) for at in range(width)] if width > 1 else []
    logs = np.zeros_like(squares)
    for columns, weight in sets:
        coefficients = _one_effect(
            basis, squares[:, columns] * np.exp(-2 * logs[:, columns]), weight
        )
        found[..., columns] += coefficients[..., None]
        logs[:, columns] += np.einsum("cpk,ck->p", basis, coefficients)[:, None]
    found[abs(found[:, 1:]).max(axis=(1, 2)) < _FAINT] = 0.0
    linear, square = found[:, 1] / deviation[:, None], found[:, 2] / deviation[:, None] ** 2
    weights = np.r_[linear - 2 * square * mean[:, None], square]
    logs = np.c_[held, held**2] @ weights
    # The typical error keeps its size: the members' own spread is right on the whole.
    typical = [np.sqrt(squares * np.exp(-2 * each)).mean(axis=0) for each in (logs, 0 * logs)]
    return low, high, weights, np.log(typical[0] / typical[1])


def _one_effect(basis: Floats, squares: Floats, weight: float) -> Floats:
    """The posterior mean of the coefficients [covariate, 3], if at most one covariate has any."""
    sizes = np.log(np.sqrt(squares).mean(axis=1) + 0.1 * np.sqrt(squares.mean()))
    signs = ((sizes - sizes.mean()) @ basis[..., 1:] / (basis[..., 1:].std(axis=1) + 1e-9)) ** 2
    tried = np.argsort(-signs.sum(axis=1))[: max(4, _MAX_COVARIATES // squares.shape[1])]
    # The last is the model with no covariate.
    own = np.concatenate([basis[tried], basis[:1] * [1, 0, 0]])
    squares = squares / np.sqrt(squares).mean(axis=0) ** 2
    information = 2 * _FREEDOM / (_FREEDOM + 3) * weight * squares.shape[1]
    curvature = information * own.mT @ own + np.diag(1 / _PRIORS)
    coefficients = np.zeros((len(own), 3, 1))
    for _ in range(_NEWTON_STEPS):
        scaled = squares * np.exp(-2 * own @ coefficients)
        pulls = ((_FREEDOM + 1) * scaled / (_FREEDOM + scaled) - 1).sum(axis=2, keepdims=True)
        gradient = weight * own.mT @ pulls - coefficients / _PRIORS[:, None]
        coefficients += np.linalg.solve(curvature, gradient)
    logs = own @ coefficients
    misfits = logs + (_FREEDOM + 1) / 2 * np.log1p(squares * np.exp(-2 * logs) / _FREEDOM)
    penalties = (coefficients[..., 0] ** 2 / _PRIORS).sum(axis=1) + np.linalg.slogdet(curvature)[1]
    evidence = -weight * misfits.sum(axis=(1, 2)) - penalties / 2
    evidence[:-1] -= np.log(len(basis))
    result = np.zeros((len(basis), 3))
    result[tried] = (softmax(evidence)[:, None] * coefficients[..., 0])[:-1] * [0, 1, 1]
    return result
