"""Which x columns matter, and what more pairs would gain.

Both take many fits, so one Gaussian process for all of y stands in for the model.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.kernel import Kernel
from fewpair.training.preprocess.problem import Problem
from fewpair.training.preprocess.rough import standardised
from fewpair.training.report.contents import Importance

_MAX_PAIRS, _MAX_SHUFFLED, _LISTED = 300, 60, 20
_SHUFFLES, _HALVINGS = 3, 6
_NARROWNESSES, _SLOPES, _NOISES = (0.1, 0.3, 1.0, 3.0), (0.01, 1.0), np.logspace(-5, 2, 15)
# Errors fall about as a power of the pairs, so each doubling gains this share of the last one's.
_WANING = 0.7
BLOCK = "the wide block"


@dataclass(frozen=True)
class Advice:
    kernel: Kernel  # for suggesting rows
    importance: list[Importance]
    doubling_gain: float | None
    gain: float  # the share by which the stand-in's error is below that of y's mean


def advise(problem: Problem, precisions: Floats | None, components: int) -> Advice:
    """`precisions` [output, feature] are the regressions'. x's last `components` are one block."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(problem.pairs)[:_MAX_PAIRS]
    x, width = problem.features[rows].astype(float), problem.y.width
    # The spare coordinate of a y of labels is noise.
    u = problem.transformed[rows, problem.y.has_spare :]
    y = np.c_[u if problem.one_scale else standardised(u), 2 * problem.indicated[rows, width:]]
    y -= y.mean(axis=0)
    own = Kernel.plain(x.shape[1]).precisions if precisions is None else precisions.mean(axis=0)
    stand_in = _StandIn(_likeliest(np.array(own), x, y), x, y, problem.folds[rows])
    columns = problem.x.columns
    names = [each.name for each in columns[: len(columns) - components]] + [BLOCK] * components
    importance = _importance(stand_in, np.array(names, object)[problem.x.owners], rng)
    halved = np.mean([stand_in.errors(share=0.5, rng=rng) for _ in range(_HALVINGS)])
    error = stand_in.errors().mean()
    last_gain, gain = 1 - error / halved, 1 - error / (np.linalg.norm(y, axis=1).mean() + 1e-12)
    # The stand-in knows nothing of doubling far more pairs than it saw.
    doubling = _WANING * max(float(last_gain), 0.0) if problem.pairs <= 2 * _MAX_PAIRS else None
    return Advice(_for_suggesting(np.array(own)), importance, doubling, float(gain))


def _for_suggesting(precisions: Floats) -> Kernel:
    """Hedged, since more pairs may show that other columns matter, and that the noise is less."""
    shares = (precisions / precisions.sum() + 1 / len(precisions)) / 2
    return Kernel(precisions=(0.6 * shares).tolist(), slope=0.1, noise=0.02)


def _likeliest(precisions: Floats, x: Floats, y: Floats) -> Kernel:
    """By the marginal likelihood, with the size of each column of y integrated out."""
    found = []
    for narrowness, slope in product(_NARROWNESSES, _SLOPES):
        kernel = Kernel(precisions=(narrowness * precisions).tolist(), slope=slope)
        values, axes = np.linalg.eigh(kernel(x, x))
        variances = values.clip(min=0) + _NOISES[:, None]
        misfits = len(x) * np.log(1 / variances @ (axes.T @ y) ** 2 + 1e-300).mean(axis=1)
        misfits += np.log(variances).sum(axis=1)
        noise = float(_NOISES[misfits.argmin()])
        found.append((misfits.min(), kernel.model_copy(update={"noise": noise})))
    return min(found, key=lambda each: each[0])[1]


@dataclass(frozen=True)
class _StandIn:
    kernel: Kernel
    x: Floats
    y: Floats
    folds: Integers

    def errors(
        self,
        variants: Floats | None = None,
        share: float = 1.0,
        rng: np.random.Generator | None = None,
    ) -> Floats:
        """[variant, pair]: at these variants of x, as fitted to a `share` of the other folds."""
        variants = self.x[None] if variants is None else variants
        found = np.empty(variants.shape[:2])
        for fold in np.unique(self.folds):
            held, kept = self.folds == fold, np.flatnonzero(self.folds != fold)
            kept = rng.permutation(kept)[: int(np.ceil(share * len(kept)))] if rng else kept
            weights = np.linalg.solve(self.kernel.noisy(self.x[kept]), self.y[kept])
            for own, rows in zip(found, variants, strict=True):
                predicted = self.kernel(rows[held], self.x[kept]) @ weights
                own[held] = np.linalg.norm(predicted - self.y[held], axis=1) + 1e-12
        return found


def _importance(
    stand_in: _StandIn, owners: np.ndarray, rng: np.random.Generator
) -> list[Importance]:
    """`owners` [feature] are the names of the features' columns."""
    x, plain, found = stand_in.x, stand_in.errors()[0], []
    ranked = np.argsort(-np.array(stand_in.kernel.precisions) * x.var(axis=0), kind="stable")
    for name in list(dict.fromkeys(owners[ranked]))[:_MAX_SHUFFLED]:
        shuffled = [np.where(owners == name, rng.permutation(x), x) for _ in range(_SHUFFLES)]
        rises = (stand_in.errors(np.array(shuffled)).mean(axis=0) - plain) / plain.mean()
        error = rises.std() / np.sqrt(len(rises) - 1)
        found.append(Importance(column=name, rise=rises.mean(), error=error))
    return sorted(found, key=lambda each: -each.rise)[:_LISTED]
