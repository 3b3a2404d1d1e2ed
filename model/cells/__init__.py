"""What a cell means. Training and serving both read through this, so they can't disagree."""

from fewpair.model.cells.labels import UNSEEN, parse_labels
from fewpair.model.cells.missing import Missing
from fewpair.model.cells.numbers import Spelling, parse_numbers
from fewpair.model.cells.rows import RowReader, Rows
from fewpair.model.cells.text import CellError, Cells, fold, label
from fewpair.model.cells.times import parse_times

__all__ = [
    "UNSEEN",
    "CellError",
    "Cells",
    "Missing",
    "RowReader",
    "Rows",
    "Spelling",
    "fold",
    "label",
    "parse_labels",
    "parse_numbers",
    "parse_times",
]
