"""Answers as named columns, the same for a frame, a command's file and a streamed reply."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from fewpair.model.answers.conditional import Conditional
from fewpair.model.arrays import Floats
from fewpair.model.errors import InputError

LEVELS = (0.05, 0.5, 0.95)
FLAGS = ("unfamiliar", "unseen_category")
Columns = list[tuple[str, np.ndarray]]


def predictions(conditional: Conditional, levels: Sequence[float]) -> Columns:
    """A number's mean, deviation and quantiles. A category's likeliest label and probabilities."""
    summary, columns = conditional.summary(levels), []
    for at, name in enumerate(conditional.y_reader.names):
        if labels := conditional.categories.get(name):
            probabilities = conditional.probabilities(name)
            likeliest = np.array(labels, object)[probabilities.argmax(axis=1)]
            columns.append((f"{name}_label", likeliest))
            columns += zip([f"{name}_p_{label}" for label in labels], probabilities.T, strict=True)
            continue
        names = [f"{name}_mean", f"{name}_std", *(f"{name}_q{level!r}" for level in levels)]
        values = summary.mean[:, at], summary.std[:, at], *summary.quantiles[..., at].T
        columns += zip(names, values, strict=True)
    return columns


def labelled(conditional: Conditional, values: Floats) -> Columns:
    """Rows of y [row, y], with labels in place of their indices."""
    columns = []
    for name, own in zip(conditional.y_reader.names, values.T, strict=True):
        labels = conditional.categories.get(name)
        columns.append((name, np.array(labels, object)[own.astype(int)] if labels else own))
    return columns


def numbered(first: int, rows: int, draws: int) -> Columns:
    """Which row and which draw each line is."""
    row, draw = np.divmod(np.arange(rows * draws), draws)
    return [("row", first + row), ("draw", draw)]


def flags(conditional: Conditional, draws: int = 1) -> Columns:
    own = zip(FLAGS, (conditional.unfamiliar, conditional.unseen), strict=True)
    return [(name, each.astype(int).repeat(draws)) for name, each in own]


def earlier_answers(names: Iterable[str], written: Iterable[str]) -> set[str]:
    """Those of a table's `names` that are about to be `written`, if it is an answer of ours."""
    own = set(names)
    if not own.issuperset(FLAGS):
        return set()
    # Without `draw`, a `row` is the user's.
    return own.intersection(written) - ({"row"} if "draw" not in own else set())


def require_distinct(names: Iterable[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"the result would have two columns named {twice[0]!r}: rename that one")
