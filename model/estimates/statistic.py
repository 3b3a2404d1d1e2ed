"""Any function of a completed frame, in each draw."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.errors import InputError
from fewpair.model.estimates.tallies import Completed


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
        found: dict[str, Floats] = defaultdict(lambda: np.full((4, groups, draws), np.nan))
        for draw in range(draws):
            frame, own, every = (
                self.completed(table.values[:, draw]),
                table.groups_in(draw),
                np.arange(rows),
            )
            # The pairs are the same in every draw.
            views = {0: every} if draw else {0: every, 2: every[paired]}
            if rng:
                again = np.sort(rng.integers(rows, size=rows))
                views |= {1: again, 3: again[paired[again]]}
            for view, kept in views.items():
                for group, members in _by_group(kept, own):
                    # The pairs may be too few for the function, and are only for comparison.
                    with suppress(Exception) if view > 1 else nullcontext():
                        for name, value in _named(self.function(frame(members))).items():
                            found[name][view, group, draw] = value
        for each in () if rng else found.values():
            each[1] = each[0]
        return found


def _by_group(rows: Integers, groups: Integers) -> Iterator[tuple[int, Integers]]:
    rows = rows[groups[rows].argsort(kind="stable")]
    numbers, starts = np.unique(groups[rows], return_index=True)
    return zip(numbers.tolist(), np.split(rows, starts[1:]), strict=False)


def _named(result: Any) -> dict[str, float]:
    try:
        if hasattr(result, "items") and len(result):
            return {str(name): float(value) for name, value in result.items()}
        values = np.asarray(result, float)
    except (TypeError, ValueError):
        values = None
    if values is None or result is None or not values.size:
        message = f"statistic must give numbers, or a dict of them, not {type(result).__name__}"
        raise InputError(message, field="statistic")
    if not values.ndim:
        return {"statistic": float(values)}
    return {f"statistic {at}": value for at, value in enumerate(values.ravel().tolist())}
