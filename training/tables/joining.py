"""Which rows of some tables share a key."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Integers
from fewpair.model.cells.text import name_key, quoted
from fewpair.model.errors import InputError
from fewpair.training.tables.join_keys import Key, combined
from fewpair.training.tables.table import Table

_ENOUGH = 3
_RARE = 0.05  # the share of a table's rows that may be left unpaired for a key that both repeat


@dataclass(frozen=True)
class Matching:
    keys: list[Key]
    rows: list[Integers]  # for each table, its row at each of the joined rows, or −1
    cells: list[np.ndarray]  # of each key, in one spelling
    sharing: Integers  # for each joined row, a number that rows with one key share
    matched: int  # joined rows that have partners
    alone: list[int]  # for each table, its rows that have none


def kinds_of(tables: Sequence[Table]) -> list[list[int]]:
    """Tables with the same columns, such as the logs of several units, are of one kind."""
    kinds: dict[frozenset[str], list[int]] = {}
    for at, table in enumerate(tables):
        kinds.setdefault(frozenset(map(name_key, table.names)), []).append(at)
    return list(kinds.values())


def matching(tables: Sequence[Table], keys: list[Key], kinds: list[list[int]]) -> Matching:
    """The rows of one kind are stacked, and many of them may join one row of another.

    Times put the joined rows in order. Otherwise they come as the tables have them.
    """
    sizes = [table.rows for table in tables]
    owners, places = (
        np.arange(len(tables)).repeat(sizes),
        np.concatenate(list(map(np.arange, sizes))),
    )
    members = [np.isin(owners, kind) for kind in kinds]
    codes = np.concatenate(combined(keys, tables))
    unclear = (
        np.sum(
            [np.bincount(codes[own] + 1, minlength=codes.max() + 2) > 1 for own in members], axis=0
        )
        > 1
    )
    unclear = unclear[codes + 1] & (codes >= 0)
    if any(unclear[own].mean() > _RARE for own in members):
        first = int(unclear.argmax())
        other = tables[owners[(codes == codes[first]) & ~next(m for m in members if m[first])][0]]
        problem = (
            f"this key is repeated here and in {other.name}, so its partner is not clear: pick "
            "rows with `where`, or add a column to `on` that tells them apart"
        )
        raise tables[owners[first]].fault(
            int(places[first]), keys[0].names[owners[first]], problem, "on"
        )
    # A row with an empty or unclear key has no partner.
    codes = np.where((codes < 0) | unclear, codes.max() + 1 + np.arange(len(codes)), codes)
    _, firsts, codes = np.unique(codes, return_index=True, return_inverse=True)
    times = [np.concatenate(key.times)[firsts] for key in reversed(keys) if key.times]
    order = np.lexsort([firsts, *times])
    counts = np.array([np.bincount(codes[own], minlength=len(firsts)) for own in members])
    sharing = order.repeat(repeats := counts.max(axis=0)[order])
    # A key's first joined row takes its first row of each kind, and so on. A lone row is repeated.
    turns = np.arange(len(sharing)) - (repeats.cumsum() - repeats).repeat(repeats)
    rows = [np.zeros(0, int)] * len(tables)
    for kind, own, count in zip(kinds, members, counts, strict=True):
        # This kind's rows by key, with one to spare for keys that it lacks.
        listed = np.r_[np.flatnonzero(own)[codes[own].argsort(kind="stable")], 0]
        picked = listed[(count.cumsum() - count)[sharing] + np.minimum(turns, count[sharing] - 1)]
        for at in kind:
            rows[at] = np.where((count[sharing] > 0) & (owners[picked] == at), places[picked], -1)
    shared = np.count_nonzero(counts, axis=0) > 1
    if (matched := int(shared[sharing].sum())) < _ENOUGH:
        names = " and ".join(tables[kind[0]].name for kind in kinds)
        on = ", ".join(quoted(key.names[0]) for key in keys)
        fix = "check that they cover the same period, or name the same things in the same way"
        raise InputError(
            f"on: {names} share {'too few' if matched else 'no'} values of {on}: {fix}", field="on"
        )
    cells = [np.concatenate(key.shown)[firsts[sharing]] for key in keys]
    alone = np.bincount(owners[~shared[codes]], minlength=len(tables)).tolist()
    return Matching(keys, rows, cells, sharing, matched, alone)
