"""Which character parts the cells of a text file, if it holds a table at all."""

import csv
import re
from collections import Counter

from fewpair.model.cells.numerals import value_of
from fewpair.model.cells.text import EMPTY_MARKERS
from fewpair.training.tables.body import is_value
from fewpair.training.tables.header import is_word

# In order of preference: a comma may also be a decimal mark, and the others can't.
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_QUOTED = re.compile(r'"[^"]*"')
_PARTING_COMMA = re.compile(r"\D,|,\D")


def is_prose(sample: list[str], delimiter: str) -> bool:
    """Whether it is mostly different sentences, in no columns and with no numbers beside them."""
    lines = [line.strip() for line in sample if line.strip()]
    sentences = {
        line for line in lines if line.count(" ") > 3 and sum(map(str.isalpha, line.split())) > 3
    }
    if 2 * sum(map(len, sentences)) <= sum(map(len, lines)):
        return False
    cells = ([cell.strip('" ') for cell in line.split(delimiter)] for line in lines)
    with_values = sum(any(map(is_value, own)) for own in cells) if delimiter != " " else 0
    return with_values < 2 and _agreement(lines, delimiter) < 0.8 * len(lines)


def unpadded(line: str) -> str:
    """numpy.savetxt puts a # before the names."""
    return line.strip().removeprefix("# ")


def find_delimiter(sample: list[str]) -> str:
    """The delimiter that cuts the most rows to one width."""
    lines = [line for line in sample if line.strip()]
    # One column of decimal commas is saved without quotes, and has no delimiter at all.
    if lines and "," not in lines[0] and not any(d in line for d in "\t;|" for line in lines):
        cells = [line.strip() for line in lines[1:]]
        if all(cell in EMPTY_MARKERS or value_of(cell) is not None for cell in cells):
            return ";" if any("," in cell for cell in cells) else ","
    scores = {delimiter: _agreement(lines, delimiter) for delimiter in DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    # Spaces are also found within cells. Decimal commas aside, they are the last resort.
    unquoted = (_QUOTED.sub("", line) for line in lines)
    weak = not scores[best] or (best == "," and not any(map(_PARTING_COMMA.search, unquoted)))
    if weak and _is_spaced(lines):
        return " "
    return best if scores[best] else ","


def _is_spaced(lines: list[str]) -> bool:
    """Whether spaces cut most rows to one width, with names on top and a number below."""
    stripped = list(map(unpadded, lines))
    if _agreement(stripped, " ") <= len(lines) / 2:
        return False
    rows = list(csv.reader(stripped, delimiter=" ", skipinitialspace=True))
    [(width, _)] = Counter(map(len, rows)).most_common(1)
    # R gives its row names no name.
    header = next(row for row in rows if len(row) == width or len(row) == width - 1 > 1)
    last = next(row for row in reversed(rows) if len(row) == width)
    return all(map(is_word, header)) and not all(map(is_word, last))


def _agreement(lines: list[str], delimiter: str) -> int:
    if not any(delimiter in line for line in lines):
        return 0
    try:
        widths = [len(row) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]
    except csv.Error:
        return 0
    split = Counter(width for width in widths if width > 1)
    if not split:
        return 0
    # A semicolon in the odd cell of a one-column file doesn't make it a delimiter.
    rest = widths[next(at for at, width in enumerate(widths) if width > 1) :]
    if widths[0] == 1 and split.total() <= max(1, len(rest) / 2):
        return 0
    return max(split.values())
