"""Any function of a completed frame, in each draw."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.errors import InputError
from fewpair.model.estimates.tallies import Completed

_PLAIN, _RESAMPLED, _PAIRS, _PAIRS_RESAMPLED = _VIEWS = range(4)  # as in `Draws`


@dataclass(frozen=True)
class Statistic:
    function: Callable[[Any], Any]
    # From all rows' y [row, y] to a function that gives the frame of some of those rows.
    completed: Callable[[Floats], Callable[[Integers], Any]]

    def views(
        self, table: Completed, groups: int, rng: np.random.Generator | None
    ) -> dict[str, Floats]:
        """[view, group, draw] for each of its figures. Without `rng`, nothing is resampled."""
        (rows, draws, _), paired = table.values.shape, table.paired
        found: dict[str, Floats] = defaultdict(
            lambda: np.full((len(_VIEWS), groups, draws), np.nan)
        )
        every = np.arange(rows)
        for draw in range(draws):
            frame = self.completed(table.values[:, draw])
            # The pairs are the same in every draw.
            views = {_PLAIN: every} if draw else {_PLAIN: every, _PAIRS: every[paired]}
            if rng:
                again = np.sort(rng.integers(rows, size=rows))
                views |= {_RESAMPLED: again, _PAIRS_RESAMPLED: again[paired[again]]}
            for view, kept in views.items():
                for group, members in _by_group(kept, table.groups_in(draw)):
                    for name, value in self._figures(frame(members), view).items():
                        found[name][view, group, draw] = value
        if not rng:
            for each in found.values():
                each[_RESAMPLED] = each[_PLAIN]
        return found

    def _figures(self, frame: Any, view: int) -> dict[str, float]:
        try:
            return _named(self.function(frame))
        except Exception as error:
            if view == _PLAIN:
                raise
            if view == _RESAMPLED:
                message = (
                    "statistic failed on rows drawn with replacement, which may lack a rare value"
                )
                raise InputError(f"{message}: {error!r}", field="statistic") from error
            # The pairs may be too few for it, and are only for comparison.
            return {}


def _by_group(rows: Integers, groups: Integers) -> Iterator[tuple[int, Integers]]:
    rows = rows[groups[rows].argsort(kind="stable")]
    numbers, starts = np.unique(groups[rows], return_index=True)
    return zip(numbers.tolist(), np.split(rows, starts[1:]), strict=False)


def _named(result: Any) -> dict[str, float]:
    is_named = hasattr(result, "items")
    names = [str(name) for name, _ in result.items()] if is_named else []
    try:
        values = np.asarray([each for _, each in result.items()] if is_named else result, float)
    except (TypeError, ValueError):
        values = np.zeros(0)
    if result is None or not values.size or (is_named and values.shape != (len(set(names)),)):
        message = f"statistic must give numbers, or one for each name, not {type(result).__name__}"
        raise InputError(message, field="statistic")
    if is_named:
        return dict(zip(names, values.tolist(), strict=True))
    if not values.ndim:
        return {"statistic": float(values)}
    return {f"statistic {at}": value for at, value in enumerate(values.ravel().tolist())}
