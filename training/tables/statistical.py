"""Stata, SPSS and SAS files, with their value labels and their codes for missing."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fewpair.model.cells.text import respell, some, spell
from fewpair.model.errors import InputError
from fewpair.training.tables.arrays import columns_source
from fewpair.training.tables.source import Source, check_size

# By pyreadstat's name for each: what it is called, and how it starts.
_FORMATS = {
    "dta": ("Stata", rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\x00"),
    "sav": ("SPSS", rb"\$FL[23]"),
    "sas7bdat": ("SAS", rb"\x00{12}\xc2\xea\x81\x60"),
    "xport": ("SAS", rb"HEADER RECORD\*{7}LIB"),
}


def format_of(start: bytes) -> str | None:
    return next((kind for kind, (_, first) in _FORMATS.items() if re.match(first, start)), None)


def statistical_source(
    path: Path, name: str, kind: str, numbers: Collection[str], known: Collection[str]
) -> Source:
    """A model has the columns `numbers` as numbers, and has the labels `known`."""
    program = _FORMATS[kind][0]
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            f"{name} is a {program} file: to read it, install fewpair[stats]"
        ) from None
    read = getattr(pyreadstat, f"read_{kind}")
    try:
        _, about = read(str(path), metadataonly=True, output_format="dict")
        check_size(name, about.number_columns, about.number_rows or 1)
        # A code that the file declares as missing comes as an empty cell.
        cells, about = read(str(path), output_format="dict")
    except InputError:
        raise
    except Exception as error:  # pyreadstat's errors share no base class
        raise InputError(f"{name} is a damaged {program} file: save it again") from error
    columns, labelled, kept = [], [], set(respell(list(numbers), list(cells)))
    for label, values in cells.items():
        own = [each if each == each else None for each in values]
        labels = {} if label in kept else about.variable_value_labels.get(label, {})
        texts = _labels(own, labels, known)
        labelled += [label] * bool(texts)
        is_numeric = not texts and {float, int, type(None)}.issuperset(map(type, own))
        columns.append(np.array(texts or own, float if is_numeric else object))
    notes = [f"read the value labels of {some(labelled)}"] * bool(labelled)
    return replace(
        columns_source(name, list(cells), columns), first_row=1, has_nulls=True, notes=notes
    )


def _labels(values: list[Any], labels: dict[Any, str], known: Collection[str]) -> list[str] | None:
    """None for a column of numbers, such as a scale that names only its ends."""
    found = set(values) - {None, ""}
    own = {labels[each] for each in found if labels.get(each)}
    if not own or (len(own) < len(found) and own.isdisjoint(known)):
        return None
    return [labels.get(each) or spell(each) for each in values]
