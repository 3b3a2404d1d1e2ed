"""fewpair beside every peer on the real tables, and the pairs that it saves. Prints Markdown."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.models import REAL
from benchmarks.packages import PACKAGES
from benchmarks.peers import NGBOOST_MAX_COLUMNS, OWN, PEERS
from benchmarks.ratios import BEST, crossing, curve, log_ratios, with_best
from benchmarks.splits import LONG, MOST_PAIRS, cut
from benchmarks.trials import FEWPAIR, Result, Run, print_table, trial

EVERY_PEER = PEERS | PACKAGES
METHODS = EVERY_PEER | {name: OWN[name] for name in FEWPAIR}
COUNTS = (25, 50, 100, 200, 400, MOST_PAIRS)
REAL_PAIRS, OWN_PAIRS = 100, (25, 100)
_OURS = "default"
_COLUMNS = ["table", "pairs", "seed", "method", "energy", "nll", "coverage90"]
_TIMES = ["seconds", "scoring_seconds"]


def _fits(
    run: Run, tables: Sequence[str], counts: Sequence[int], seeds: Sequence[int]
) -> Iterator[Result]:
    for seed, pairs, table in itertools.product(seeds, counts, tables):
        if table in REAL and pairs != REAL_PAIRS:
            continue
        split = cut(run.data, table, pairs, seed)
        for name, method in METHODS.items():
            too_wide = name == "NGBoost" and split.test_y.shape[1] > NGBOOST_MAX_COLUMNS
            if not too_wide and (name in EVERY_PEER or pairs in OWN_PAIRS):
                result = run.cell(f"{table}/{pairs}/{seed}", name, partial(trial, method, split))
                yield {"table": table, "pairs": pairs, "seed": seed, "method": name} | result


def _mean(values: pd.Series, form: str = ".3f") -> str:
    """With its standard error."""
    if not values.count():
        return "–"
    error = f" ± {values.sem():{form}}" if values.count() > 1 else ""
    return f"{values.mean():{form}}{error}".replace("-", "−")


def _geometric(logs: pd.Series) -> str:
    """With its standard error."""
    mean = np.exp(logs.mean())
    return _mean(mean * (1 + logs - logs.mean()))


def _print_tables(fits: pd.DataFrame) -> None:
    rows = []
    for table, own in fits.groupby("table", sort=False):
        ours, best = own[own.method == _OURS], own[own.method == BEST]
        peers_nll = own[own.method.isin(EVERY_PEER)].groupby("method").nll.mean().nsmallest(1)
        rows.append(
            [
                table,
                _mean(ours.energy),
                ", ".join(best.winner.unique()),
                _mean(best.energy),
                _geometric(log_ratios(own, _OURS, BEST)),
                _mean(ours.nll, ".2f"),
                _mean(peers_nll, ".2f"),
                _mean(ours.coverage90, ".0%"),
            ]
        )
    header = ["Table", "Energy", "Best peer", "Its energy", "Ratio", "NLL", "Least of peers"]
    print_table([*header, "90% cover"], rows)


def _print_peers(fits: pd.DataFrame) -> None:
    rows = []
    for name in (name for name in (*METHODS, BEST) if name != _OURS):
        logs = log_ratios(fits, _OURS, name).groupby("table").mean()
        worst = f"{np.exp(logs.max()):.3f}" if len(logs) else "–"
        rows.append([name, _geometric(logs), worst, str(len(logs))])
    print_table(["fewpair's energy over that of", "Geometric mean", "Worst", "Tables"], rows)


def _needed(logs: pd.DataFrame) -> str:
    """With the standard error over seeds, if every seed's curve crosses."""
    if logs.empty:
        return "–"
    count = crossing(logs.groupby("table").mean().mean())
    if count == 0:
        return f"{logs.columns[0]} or fewer"
    if count == np.inf:
        return f"over {logs.columns[-1]}"
    by_seed = logs.groupby("seed").mean().apply(crossing, axis=1)
    has_error = len(by_seed) > 1 and by_seed.between(0, np.inf, inclusive="neither").all()
    return f"{count:.0f} ± {by_seed.sem():.0f}" if has_error else f"{count:.0f}"


def _print_pairs_needed(fits: pd.DataFrame) -> None:
    rows = []
    for name in (BEST, *EVERY_PEER):
        curves = [curve(fits, _OURS, pairs, name) for pairs in OWN_PAIRS]
        tables = min(0 if each.empty else len(each.index.unique("table")) for each in curves)
        rows.append([name, *map(_needed, curves), str(tables)])
    matched = [f"To match fewpair's {pairs}" for pairs in OWN_PAIRS]
    print_table(["Pairs needed by", *matched, "Tables"], rows)


def _draw(fits: pd.DataFrame, path: Path) -> None:
    curves = {name: curve(fits, _OURS, REAL_PAIRS, name) for name in (*METHODS, BEST)}
    if curves[BEST].empty:
        return
    figure = Figure((8, 4), layout="constrained")
    axes = figure.subplots()
    styles = {_OURS: "k*", "pairs alone": "kx", BEST: "k.-"}
    for name, logs in curves.items():
        # A curve over fewer tables could not be compared with the rest.
        if len(logs.index.unique("table")) == len(curves[BEST].index.unique("table")):
            label = f"fewpair, {name}" if name in OWN else name
            axes.semilogx(np.exp(logs.mean()), styles.get(name, ".--"), label=label)
    axes.set(xlabel="pairs", ylabel=f"energy score, over fewpair's at {REAL_PAIRS} pairs")
    axes.set_xticks(curves[BEST].columns, map(str, curves[BEST].columns))
    axes.minorticks_off()
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=90)


def _print_fits(fits: pd.DataFrame, unavailable: dict[str, str]) -> None:
    rows = []
    for name, own in fits.groupby("method", sort=False):
        done = own.dropna(subset="energy")
        usual = done[done.pairs == REAL_PAIRS]
        times = [f"{usual[each].median():.1f}" if len(usual) else "–" for each in _TIMES]
        rows.append([name, f"{len(done)} of {len(own)}", *times])
    print_table(["Method", "Fits", f"Median CPU seconds at {REAL_PAIRS} pairs", "To score"], rows)
    for name, reason in unavailable.items():
        print(f"{name} was not run: {reason}.")


def main() -> None:
    parser = Run.parser(__doc__, METHODS)
    tables = [*REAL, *LONG]
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables, metavar="TABLE")
    parser.add_argument("--pairs", nargs="+", type=int, choices=COUNTS, default=COUNTS[:-1])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    given = parser.parse_args()
    run = Run.of(given)
    results = _fits(run, given.tables, given.pairs, given.seeds)
    planned = pd.DataFrame(results, columns=[*_COLUMNS, *_TIMES])
    planned = planned.astype(dict.fromkeys([*_COLUMNS[4:], *_TIMES], float))
    fits = with_best(planned.dropna(subset="energy"), list(EVERY_PEER))
    long, real = fits[fits.table.isin(LONG)], fits[fits.table.isin(REAL)]
    if len(long):
        _print_pairs_needed(long)
        _draw(long, run.figures / "pair-counts.png")
    for part in (real, long[long.pairs == REAL_PAIRS]):
        if len(part):
            _print_peers(part)
            _print_tables(part)
    _print_fits(planned, run.unavailable)


if __name__ == "__main__":
    main()
