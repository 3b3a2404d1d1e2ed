"""From joint draws of a table to estimates and their intervals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from fewpair.model.answers.conditional import Conditional
from fewpair.model.answers.tabular import Columns, require_distinct
from fewpair.model.arrays import Floats
from fewpair.model.cells.text import quoted
from fewpair.model.cells.zones import wall_clock
from fewpair.model.errors import InputError
from fewpair.model.estimates.groups import Coded, Groups, coded
from fewpair.model.estimates.intervals import figures
from fewpair.model.estimates.question import Question, period_starts
from fewpair.model.estimates.statistic import Statistic
from fewpair.model.estimates.tallies import Average, Completed, Draws, GroupSizes, quantiles
from fewpair.model.joint.draws import Joint, JointDraws
from fewpair.model.mixture.low_rank import too_wide

# A small table gets more draws, so that its interval hardly depends on the seed.
_FEWEST_DRAWS, _MOST_DRAWS, _USUAL_NUMBERS = 200, 1000, 2**21
_DRAWS_BEYOND = 5  # at least so many lie outside the interval, on each side
# How many numbers may be held: of a chunk, of the answer's draws, and of the whole table.
_CHUNK_NUMBERS, _ANSWER_NUMBERS, _TABLE_NUMBERS = 2**19, 10**7, 2**24
BAD_WEIGHT = "every row needs a weight, of 0 or more"


@dataclass(frozen=True)
class TableRows:
    """Some rows of the table."""

    conditional: Conditional
    known: Floats  # [row, y], with NaN for an empty cell
    cells: dict[str, np.ndarray]  # of the columns that group the rows, other than y's
    weights: Floats | None


def bad_weights(weights: Floats) -> list[int]:
    """The first row that has one, if any does."""
    return np.flatnonzero(~((weights >= 0) & (weights < 1e100)))[:1].tolist()


class Estimation:
    """`chunks` gives the table's `rows` in chunks of a size. It may be called several times."""

    def __init__(
        self,
        joint: Joint,
        question: Question,
        rows: int,
        chunks: Callable[[int], Iterator[TableRows]],
        rng: np.random.Generator,
        statistic: Statistic | None = None,
    ) -> None:
        if joint.mixture.low_rank:
            raise too_wide("estimate")
        if not rows:
            raise InputError("the table has no rows", field="table")
        if not (question.quantities or statistic):
            raise InputError("say what to estimate: a mean, a total, a share or a quantile")
        self._joint, self._question, self._rows, self._chunks = joint, question, rows, chunks
        self._rng, self._statistic, self._y = rng, statistic, joint.mixture.y.columns
        usual = 0 if statistic else min(_MOST_DRAWS, _USUAL_NUMBERS // rows)
        draws = max(_FEWEST_DRAWS, usual, round(2 * _DRAWS_BEYOND / (1 - question.level)))
        self._groups = Groups(_ANSWER_NUMBERS // (draws * max(1, len(question.quantities))))
        # These can't be summed by chunk, so a few draws of the whole table are held at a time.
        self._held = bool(statistic) or any(each.kind == "quantile" for each in question.quantities)
        self.passes = (
            min(draws, -(-draws * rows * len(self._y) // _TABLE_NUMBERS)) if self._held else 1
        )
        self._draws = -(-draws // self.passes)

    def columns(self) -> Columns:
        """A line for each group and quantity."""
        passes = [self._pass() for _ in range(self.passes)]
        names, groups = list(dict.fromkeys(chain(*passes))), len(self._groups)
        shares, lines = (
            {each.name for each in self._question.quantities if each.kind == "share"},
            [],
        )
        for name in names:
            whole = np.full((len(Draws._fields), groups, self.passes, self._draws), np.nan)
            for at, found in enumerate(passes):
                for field, own in zip(whole, found.pop(name, ()), strict=False):
                    field[: len(own), at] = own
            draws = Draws._make(whole.reshape(len(whole), groups, -1))
            lines.append(figures(draws, self._question, name in shares, self._rng))
        order, keys = self._groups.sorted()
        key_names = list(self._question.by)
        if self._question.every:
            key_names.append(self._joint.clock.column or "")
        columns: Columns = [
            (name, np.array([key[at] for key in keys], object).repeat(len(names)))
            for at, name in enumerate(key_names)
        ]
        columns.append(("quantity", np.array(names * groups, object)))
        columns += [(n, np.transpose([each[n] for each in lines])[order].ravel()) for n in lines[0]]
        require_distinct(name for name, _ in columns)
        return columns

    def _completed(self) -> Iterator[Completed]:
        # A period's own rows are predicted, and shrinkage helps that.
        draws = JointDraws(self._joint, self._draws, self._rng, corrected=self._question.is_sample)
        for chunk in self._chunks(max(1, _CHUNK_NUMBERS // (self._draws * len(self._y)))):
            filled, rows = ~np.isnan(chunk.known), len(chunk.known)
            values = chunk.conditional.completed(chunk.known, chunk.conditional.continued(draws))
            groups = self._groups.of(list(self._keys(chunk, values)), rows)
            yield Completed(
                values, filled, groups, np.ones(rows) if chunk.weights is None else chunk.weights
            )

    def _keys(self, chunk: TableRows, values: Floats) -> Iterator[Coded]:
        places = {column.name: at for at, column in enumerate(self._y)}
        for name in self._question.by:
            if name in chunk.cells:
                yield coded(chunk.cells[name])
                continue
            codes, keys = coded(values[..., places[name]])
            if labels := chunk.conditional.categories.get(name):
                keys = [labels[int(key)] if key >= 0 else None for key in keys]
            yield codes, keys
        if every := self._question.every:
            if (times := chunk.conditional.times()) is None:
                column = quoted(self._joint.clock.column or "")
                raise InputError(
                    f"every needs the column {column}, and the table has none", field="every"
                )
            yield coded(period_starts(wall_clock(times, self._joint.clock.zone), every))

    def _resampling(self, rows: int, draws: int) -> Floats:
        """[row, draw or 1]"""
        if self._question.is_sample:
            return self._rng.standard_exponential((rows, draws), np.float32)
        return np.ones((rows, 1))

    def _pass(self) -> dict[str, Draws]:
        """Once through the table."""
        quantities = self._question.quantities
        averages = {each.name: Average(each) for each in quantities if each.kind != "quantile"}
        counts = GroupSizes({each.column for each in quantities})
        held, resampled_rows = [], np.zeros(1)
        for rows in self._completed():
            resampling = self._resampling(len(rows.values), self._draws)
            resampled_rows = resampled_rows + resampling.sum(axis=0, dtype=float)
            for average in averages.values():
                average.add(rows, resampling)
            counts.add(rows)
            if self._held:
                held.append(rows)
        groups, found = len(self._groups), {}
        table = Completed.joined(held) if held else None
        for each in quantities:
            if table and each.kind == "quantile":
                by_draw = (
                    quantiles(each, table, groups, self._resampling(self._rows, 1)[:, 0], at)
                    for at in range(self._draws)
                )
                views = np.stack(list(by_draw), axis=2)
            else:
                views = averages[each.name].result(groups, self._rows / resampled_rows)
            found[each.name] = Draws._make([*views, *counts.of(groups, each.column)])
        if self._statistic and table:
            rng = self._rng if self._question.is_sample else None
            for name, views in self._statistic.views(table, groups, rng).items():
                if name in found:
                    raise InputError(
                        f"statistic names a figure {quoted(name)}: rename it", field="statistic"
                    )
                found[name] = Draws._make([*views, *counts.of(groups, None)])
        return found
