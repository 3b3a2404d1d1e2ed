"""A column of cells as categories."""

import numpy as np

from fewpair.model.arrays import Integers
from fewpair.model.cells.missing import Missing
from fewpair.model.cells.text import TEXT_TYPES, CellError, Cells, label, listed, spell

UNSEEN = -1.0
NESTED = (list, tuple, dict, np.ndarray)


def parse_labels(cells: Cells, missing: Missing) -> tuple[Integers, list[str]]:
    """Each row's index among the labels, or -1 for empty; and the labels, each once."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biufmM":
        values, inverse = np.unique(cells, return_inverse=True)
        codes, found = parse_labels(listed(values), missing)
        return codes[inverse], found
    texts = listed(cells)
    if not TEXT_TYPES.issuperset(map(type, texts)):
        for row, cell in enumerate(texts):
            if isinstance(cell, NESTED):
                raise CellError(row, "must be a number, a string or null")
        # Spelled first, since True and 1 would be one key.
        texts = list(map(spell, texts))
    labels: dict[str, int] = {}
    meanings = dict.fromkeys(texts, -1)
    for text in meanings:
        name = label(text)
        if name is not None and not missing.marks(name):
            meanings[text] = labels.setdefault(name, len(labels))
    return np.fromiter(map(meanings.__getitem__, texts), np.int64, len(texts)), list(labels)
