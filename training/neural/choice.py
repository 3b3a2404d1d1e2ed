"""Chooses the cost by held-out pairs: which terms, how long each warms up, and their weights."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.training.neural.contrast import Examples, Term, warm_up
from fewpair.training.neural.networks import View
from fewpair.training.neural.recipe import Recipe
from fewpair.training.runtime.stages import Stage

_FIRST_CHECK, _SURE_STEPS = 50, 400
_NEGATIVES = 1000
_MIN_WEIGHT = 0.05
# A further term must gain this many nats a pair, and one nat in all.
_WORTH = 0.02


@dataclass(frozen=True)
class Trial:
    """Some pairs that each fold holds out, and rows of y for them to be told from."""

    folds: list[Flags]
    held: list[Integers]
    negatives: Integers

    @classmethod
    def of(cls, folds: Integers, y_rows: int, pairs: int, rng: np.random.Generator) -> "Trial":
        """Takes as few folds as hold out `pairs` pairs."""
        held = [rng.permutation(np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
        used = int(np.searchsorted(np.cumsum(list(map(len, held))), pairs)) + 1
        return cls(
            [folds == folds[rows[0]] for rows in held[:used]],
            [rows[:pairs] for rows in held[:used]],
            rng.permutation(y_rows)[:_NEGATIVES],
        )

    def table(self, logits: Callable[[int, Integers, Integers], Floats]) -> Floats:
        """[held pair, 1 + negative]: its own y first. `logits` takes a fold, x rows and y rows."""
        parts = []
        for fold, rows in enumerate(self.held):
            own, others = np.hsplit(logits(fold, rows, np.r_[rows, self.negatives]), [len(rows)])
            parts.append(np.c_[own.diagonal(), others])
        return np.concatenate(parts)


@dataclass(frozen=True)
class Warmed:
    view: View
    steps: int
    terms: list[Term]  # one for each fold; if it is chosen, then one from all pairs
    weight: float = 0.0


@dataclass(frozen=True)
class Choice:
    chosen: list[Warmed]
    strength: float  # the weight of the quadratic term


def choose_cost(
    examples: Examples, trial: Trial, linear: Floats, recipe: Recipe, seed: int, stage: Stage
) -> Choice:
    """`linear` is the trial's table of the quadratic term's logits."""

    def new_term(view: View) -> Term:
        return Term(examples.x, examples.y, view, recipe.cost_hidden)

    if (saved := stage.restore(examples.pairs.device)) is not None:
        return _restored(saved, new_term)
    generator = torch.Generator(examples.pairs.device).manual_seed(seed)
    tables = not (examples.x.shape or examples.y.shape)
    views: list[View] = ["columns"] if tables else ["colour", "texture", "layout"]
    tried: list[tuple[Warmed, Floats]] = []
    for index, view in enumerate(views):
        stage.report(index / (len(views) + 1))
        terms = [new_term(view) for _ in trial.folds]
        known = [linear, *(table for _, table in tried)]
        tried.append(_cross_validate(terms, examples, trial, known, recipe, generator))
    strength, weights = _best_subset(linear, [table for _, table in tried], recipe.max_weight)
    chosen = []
    for index, weight in weights.items():
        warmed = tried[index][0]
        term = new_term(warmed.view)
        adam = warm_up(term, examples, generator)(warmed.steps)
        adam.weights.copy_(adam.average)
        chosen.append(replace(warmed, terms=[*warmed.terms, term], weight=weight))
    choice = Choice(chosen, strength)
    stage.checkpoint(lambda: _state(choice), examples.pairs.device, final=True)
    return choice


def weigh(tables: Sequence[Floats], bounds: Sequence[tuple[float, float]]) -> tuple[float, Floats]:
    """The weights under which pairs best pick their own y, and their mean loss in nats."""
    stacked = np.array([table - table[:, :1] for table in tables], float)
    # The tables differ in size by orders, which would stall the search.
    units = 1 / (stacked.std(axis=(1, 2)) + 1e-9)
    stacked *= units[:, None, None]

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits = np.tensordot(weights, stacked, 1)
        peak = logits.max(axis=1, keepdims=True)
        odds = np.exp(logits - peak)
        totals = odds.sum(axis=1, keepdims=True)
        gradient = np.tensordot(stacked, odds / totals, 2) / len(logits)
        return float((peak + np.log(totals)).mean()), gradient

    limits = np.array(bounds) / units[:, None]
    found = minimize(loss, limits[:, 0], jac=True, bounds=limits, options={"ftol": 1e-5})
    return found.fun, found.x * units


def _cross_validate(
    terms: list[Term],
    examples: Examples,
    trial: Trial,
    known: list[Floats],
    recipe: Recipe,
    generator: torch.Generator,
) -> tuple[Warmed, Floats]:
    """Warm up a term for each fold, doubling the steps while it adds to the `known` tables."""
    trainers = [
        warm_up(term, replace(examples, pairs=examples.pairs[torch.from_numpy(~fold)]), generator)
        for term, fold in zip(terms, trial.folds, strict=True)
    ]
    checks: list[tuple[float, Warmed, Floats]] = []
    steps = min(_FIRST_CHECK, recipe.warm_steps)
    bounds = [(0.0, 1.0), *[(0.0, recipe.max_weight)] * len(known)]
    while steps <= recipe.warm_steps:
        averaged = []
        for term, train in zip(terms, trainers, strict=True):
            with train(steps).averaged():
                averaged.append(copy.deepcopy(term))
        table = _similarities(averaged, examples, trial)
        loss, _ = weigh([*known, table], bounds)
        gaining = all(loss < earlier - _WORTH for earlier, _, _ in checks)
        checks.append((loss, Warmed(terms[0].view, steps, averaged), table))
        if steps >= _SURE_STEPS and not gaining:
            break
        steps *= 2
    return min(checks, key=lambda check: check[0])[1:]


@torch.no_grad()
def _similarities(terms: list[Term], examples: Examples, trial: Trial) -> Floats:
    def logits(fold: int, x_rows: Integers, y_rows: Integers) -> Floats:
        term = terms[fold]
        g, h = term.of_x(examples.x.rows[x_rows]), term.of_y(examples.y.rows[y_rows])
        return (g @ h.T).cpu().numpy()

    return trial.table(logits)


def _best_subset(
    linear: Floats, tables: list[Floats], heaviest: float
) -> tuple[float, dict[int, float]]:
    """The quadratic term's weight, and those of at least one network term by its index."""
    penalty, found = _WORTH + 1 / len(linear), []
    for size in range(1, len(tables) + 1):
        for subset in combinations(range(len(tables)), size):
            for most in (0, 1):
                bounds = [(0, most), *[(_MIN_WEIGHT, heaviest)] * size]
                loss, weights = weigh([linear, *(tables[index] for index in subset)], bounds)
                found.append((loss + penalty * (size + most), weights.tolist(), subset))
    _, (strength, *others), subset = min(found)
    return strength, dict(zip(subset, others, strict=True))


def _state(choice: Choice) -> dict[str, Any]:
    chosen = [
        (each.view, each.steps, [term.state_dict() for term in each.terms], each.weight)
        for each in choice.chosen
    ]
    return {"chosen": chosen, "strength": choice.strength}


def _restored(saved: dict[str, Any], new_term: Callable[[View], Term]) -> Choice:
    chosen = []
    for view, steps, states, weight in saved["chosen"]:
        terms = [new_term(view) for _ in states]
        for term, state in zip(terms, states, strict=True):
            term.load_state_dict(state)
        chosen.append(Warmed(view, steps, terms, weight))
    return Choice(chosen, saved["strength"])
