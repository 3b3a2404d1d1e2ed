"""Answers as named columns, the same for a frame, a command's file and a streamed reply."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from fewpair.model.answers.conditional import Conditional
from fewpair.model.arrays import Flags, Floats
from fewpair.model.cells import Missing, Spelling
from fewpair.model.cells.numerals import PERCENT
from fewpair.model.cells.text import spell
from fewpair.model.columns import LabelColumn
from fewpair.model.errors import InputError

LEVELS = (0.05, 0.5, 0.95)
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


def labelled(
    conditional: Conditional, values: Floats, spelled: dict[str, list[str]] | None = None
) -> Columns:
    """Rows of y [row, y], with labels, or their `spelled` forms, in place of their indices."""
    columns, categories = [], conditional.categories | (spelled or {})
    for name, own in zip(conditional.y_reader.names, values.T, strict=True):
        labels = categories.get(name)
        columns.append((name, np.array(labels, object)[own.astype(int)] if labels else own))
    return columns


def numbered(first: int, rows: int, draws: int) -> Columns:
    """Which row and which draw each line is."""
    row, draw = np.divmod(np.arange(rows * draws), draws)
    return [("row", first + row), ("draw", draw)]


def flags(conditional: Conditional, draws: int = 1) -> Columns:
    own = {"unfamiliar": conditional.unfamiliar, "unseen_category": conditional.unseen}
    return [(name, each.astype(int).repeat(draws)) for name, each in own.items()]


def marks(names: Sequence[str], empty: Flags) -> Columns:
    """Which cells [row, y] were filled in."""
    return [(f"{name}_imputed", own.astype(int)) for name, own in zip(names, empty.T, strict=True)]


def as_spelled(labels: list[str], cells: Iterable[object]) -> list[str]:
    """Each label as the first of these cells that means it has it, such as TRUE for true."""
    texts = np.array(list(dict.fromkeys(cell for cell in cells if isinstance(cell, str))), object)
    codes = LabelColumn(name="", categories=labels).parse(texts, Missing())
    first = dict(zip(codes[::-1].tolist(), texts[::-1], strict=True))
    return [first.get(at, label) for at, label in enumerate(labels)]


def written(values: np.ndarray, spelling: Spelling) -> list[str]:
    """As the column's other cells are, so that the whole can be read again."""
    if values.dtype == object:
        return values.tolist()
    percent = spelling.unit == PERCENT
    texts = (f"{100 * each:.12g}%" if percent else spell(each) for each in values.tolist())
    return [text.replace(".", spelling.decimal or ".") for text in texts]


def require_distinct(names: Iterable[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"the result would have two columns named {twice[0]!r}: rename that one")
