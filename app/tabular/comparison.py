"""Several versions' scores on the same pairs, and how sure their differences are."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from fewpair.app.tabular.scoring import Evaluation, evaluated, pairs_in
from fewpair.model.arrays import Flags, Floats
from fewpair.model.errors import InputError
from fewpair.model.model import Model
from fewpair.training.stats.scores import Scores
from fewpair.training.tables import Table


class Entrant(NamedTuple):
    """A model, with the tables as it reads them."""

    model: Model
    x_table: Table
    y_table: Table


class VersionScores(Scores):
    version: int
    columns: dict[str, dict[str, float]] = Field(
        description="A number's rmse, bias and coverage90; a category's log_loss and accuracy."
    )
    unfamiliar_rows: int = Field(description="How many pairs have an x unlike its training data.")
    impossible_rows: int = Field(description="How many have a y that none of its draws can reach.")


class Difference(BaseModel):
    """A version's scores less the first one's, pair by pair. Below 0 is better."""

    version: int
    against: int
    energy: float
    energy_error: float | None = Field(description="The standard error; null for a single pair.")
    nll: float | None = Field(description="Null if either has no density.")
    nll_error: float | None


class Comparison(BaseModel):
    pairs: int
    other_rows: int = Field(description="Rows left out, as they are no pair for some version.")
    scores: list[VersionScores] = Field(description="In the order of `versions`.")
    differences: list[Difference] = Field(description="For each version after the first.")


def compared(
    versions: Sequence[int], entrants: Mapping[int, Entrant], draws: int, seed: int
) -> Comparison:
    shared = _shared_pairs(entrants)
    found = {
        version: evaluated(*each, draws, seed, among=shared) for version, each in entrants.items()
    }
    first, *others = versions
    return Comparison(
        pairs=int(shared.sum()),
        other_rows=int((~shared).sum()),
        scores=[_scores(each, entrants[each].model, found[each]) for each in versions],
        differences=[_difference(found, version, first) for version in others],
    )


def _shared_pairs(entrants: Mapping[int, Entrant]) -> Flags:
    """[row]: whether all take it as a pair, with the same cells of y. Their markers may differ."""
    (first, leader), *others = entrants.items()
    (y, _), shared = pairs_in(*leader)
    for version, entrant in others:
        names = entrant.model.y_columns
        kinds = [(set(m.y_columns), set(m.y_categories)) for m in (leader.model, entrant.model)]
        if kinds[0] != kinds[1]:
            message = f"versions {first} and {version} have different y columns"
            raise InputError(f"{message}: score each by itself", field="versions")
        (own, _), paired = pairs_in(*entrant)
        position = {name: at for at, name in enumerate(names)}
        own = own[:, [position[name] for name in leader.model.y_columns]]
        shared &= paired & (np.isnan(own) == np.isnan(y)).all(axis=1)
    if not shared.any():
        raise InputError("no row is a pair for all of these versions", field="versions")
    return shared


def _scores(version: int, model: Model, found: Evaluation) -> VersionScores:
    return VersionScores(
        **dict(found.scores),
        version=version,
        columns=found.columns,
        unfamiliar_rows=found.unfamiliar,
        impossible_rows=int(model.outcomes.impossible(found.y).sum()),
    )


def _difference(found: Mapping[int, Evaluation], version: int, against: int) -> Difference:
    ours, theirs = found[version], found[against]
    energy = ours.energy - theirs.energy
    nll = None if ours.nll is None or theirs.nll is None else ours.nll - theirs.nll
    return Difference(
        version=version,
        against=against,
        energy=energy.mean(),
        energy_error=_standard_error(energy),
        nll=None if nll is None else nll.mean(),
        nll_error=None if nll is None else _standard_error(nll),
    )


def _standard_error(values: Floats) -> float | None:
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else None
