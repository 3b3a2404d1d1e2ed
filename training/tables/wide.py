"""Text tables of very many columns. DuckDB takes megabytes and milliseconds for each column."""

from array import array
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import orjson

from fewpair.training.tables.source import Block, Source, check_size

WIDE = 300


def wide_source(name: str, labels: list[str], rows: Iterable[list[str]], copy: Path) -> Source:
    """Keeps the rows in `copy`, one on each line. Columns with no label are left out."""
    starts = array("q")
    with copy.open("wb") as file:
        for row in rows:
            starts.append(file.tell())
            file.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
    check_size(name, len(labels), len(starts))
    kept = [at for at, label in enumerate(labels) if label]

    def read(positions: Sequence[int], text: Collection[int], span: slice) -> Block:
        chosen = [kept[at] for at in positions]
        with copy.open("rb") as file:
            file.seek(starts[span.start] if starts else 0)
            parsed = map(orjson.loads, islice(file, span.stop - span.start))
            cells = [list(map(row.__getitem__, chosen)) for row in parsed]
        return np.array(cells, object).reshape(-1, len(chosen)).T

    return Source([labels[at] for at in kept], len(starts), read)
