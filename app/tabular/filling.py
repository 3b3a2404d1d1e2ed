"""The user's file again, line for line, with its empty cells of y drawn."""

from collections.abc import Iterator
from itertools import islice, repeat

import numpy as np

from fewpair.app.tabular.answers import Run
from fewpair.model.answers.imputation import Imputation
from fewpair.model.answers.style import EXAMPLES
from fewpair.model.cells import Spelling, label
from fewpair.model.cells.text import respell
from fewpair.model.model import Model
from fewpair.training.tables import Table
from fewpair.training.tables.source import Layout, block_rows
from fewpair.training.tables.writing import as_text, could_run, line_writer, texts

_MAX_SPELLINGS = 1000  # of a column of labels


def imputing(model: Model, table: Table, samples: int, seed: int) -> Run:
    """A run for `imputed`, which knows every cell of y that the table has."""
    model.require_sides_apart()
    known = [name for name in model.y_columns if name in table]
    timed = bool(model.joint and model.joint.errors.spec.lifetimes)
    copied = len(table.names)
    return Run(
        model, table, samples, known=known, seed=seed, copied=copied, only_gaps=True, timed=timed
    )


def imputed(run: Run) -> Iterator[bytes]:
    model, table, layout = run.model, run.table, run.table.layout
    # Semicolons leave the comma free to be the decimal mark, but only the cells can show that.
    mark = table.decimal_mark or "."
    names = respell(list(filter(None, layout.labels)), model.y_columns)
    places = dict(zip(names, (at for at, each in enumerate(layout.labels) if each), strict=True))
    findings = {name: table.finding(name) for name in run.known}
    spellings = {
        name: Spelling(decimal=each.spelling.decimal or mark) for name, each in findings.items()
    }
    limited = [n for n, each in findings.items() if each.limits and n not in model.y_categories]
    imputation = Imputation(
        model.outcomes, names, _examples(run), spellings, limited, run.draws or 1
    )
    imputation.require_room()
    file = _File(layout, sorted(map(places.__getitem__, imputation.replaced)), imputation.added)
    draws = model.imputer(imputation.count, run.rng)
    marks = [name for name in imputation.marks if name in imputation.replaced]
    marked = table.chunks(marks, verbatim=marks, size=run.size) if marks else repeat([])
    for (start, conditional, known), cells in zip(run.chunks(), marked, strict=False):
        earlier = np.zeros(known.shape, bool)
        for name, own in zip(marks, cells, strict=True):
            earlier[:, imputation.marks.index(name)] = [label(each) == "1" for each in own]
        fills, added = imputation(conditional, known, draws(conditional), start, earlier)
        run.filled += int(np.isnan(known).sum())
        rows = layout.start + table.origins(np.arange(start, start + len(known)))
        before, lines = file.rows(rows.tolist(), imputation.count)
        for fill in fills:
            for line, text in zip(np.flatnonzero(fill.lines).tolist(), fill.texts, strict=True):
                lines[line][places[fill.name]] = text
        yield file.piece(before, lines, [texts(own, mark) for _, own in added])
    yield file.rest()


def _examples(run: Run) -> dict[str, list[str]]:
    """Different cells of each column of y."""
    table, found = run.table, {name: dict[str | None, None]() for name in run.known}
    wanted = {
        name: _MAX_SPELLINGS if name in run.model.y_categories else EXAMPLES for name in found
    }
    names, size = list(found), min(10_000, block_rows(4 * len(found)))
    for chunk in table.chunks(names, verbatim=names, size=size) if names else ():
        for name, cells in zip(names, chunk, strict=True):
            found[name] |= dict.fromkeys(cells) if len(found[name]) < wanted[name] else {}
        if all(len(found[name]) >= wanted[name] for name in names):
            break
    # A marker such as -999 shows nothing of how the numbers are written.
    return {n: [c for c in own if c and not table.missing.marks(c)] for n, own in found.items()}


class _File:
    """Goes through a file's rows once. Those that are as wide as the table lose the `dropped`
    cells, and gain some for the `added` columns."""

    def __init__(self, layout: Layout, dropped: list[int], added: list[str]) -> None:
        self._layout, self._dropped, self._added = layout, dropped, added
        self._grid, self._done = layout.grid(), 0
        self._line, self._opening = line_writer(layout.delimiter), layout.opening

    def rows(self, places: list[int], count: int) -> tuple[dict[int, str], list[list[str]]]:
        """`count` lines for each of these rows, and the text that stands before some lines."""
        before, lines, width = dict[int, str](), list[list[str]](), len(self._layout.labels)
        for place in places:
            if place > self._done:
                before[len(lines)] = self._others(place - self._done)
            cells = as_text(next(self._grid)[:width])
            lines += [cells] if count == 1 else (cells.copy() for _ in range(count))
            self._done += 1
        return before, lines

    def piece(
        self, before: dict[int, str], lines: list[list[str]], added: list[list[str]]
    ) -> bytes:
        own = zip(map(self._kept, lines) if self._dropped else lines, *added, strict=True)
        written = [self._line([*cells, *more]) + self._layout.newline for cells, *more in own]
        for at, text in before.items():
            written[at] = text + written[at]
        return "".join(written).encode()

    def rest(self) -> bytes:
        return self._others(None).encode()

    def _others(self, count: int | None) -> str:
        """The next rows, which are titles, the header, units, gaps or notes."""
        layout, width = self._layout, len(self._layout.labels)
        lines, self._opening = [self._opening], ""
        for cells in map(as_text, islice(self._grid, count)):
            if self._done == layout.header:
                # R's header has no cell for the row names. Among commas it needs one, or quotes.
                lacking = max(0, width - len(cells))
                cells = self._kept([""] * lacking + cells[:width]) + self._added
                cells = cells[lacking:] if layout.delimiter in "\t " else cells
            elif len(cells) >= width and self._done > layout.header and not any(cells[width:]):
                cells = self._kept(cells[:width]) + [""] * len(self._added)
            lines.append(self._remark(cells) + layout.newline)
            self._done += 1
        return "".join(lines)

    def _remark(self, cells: list[str]) -> str:
        """A comment keeps its # in front, and so its quotes can't be quoted."""
        plain = self._layout.delimiter.join(cells)
        is_comment = plain.startswith("#") and self._done != self._layout.header
        is_safe = plain.isprintable() and not any(
            could_run(cell) or cell.startswith('"') or self._layout.delimiter in cell
            for cell in cells
        )
        return plain if is_comment and is_safe else self._line(cells)

    def _kept(self, cells: list[str]) -> list[str]:
        for at in reversed(self._dropped):
            del cells[at]
        return cells
