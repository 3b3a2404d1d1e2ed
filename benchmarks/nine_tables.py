"""The nine tables, fitted by every method side by side. Prints Markdown."""

import statistics
from functools import partial

from benchmarks.peers import NGBOOST_MAX_COLUMNS, OWN, PEERS
from benchmarks.trials import Result, Run, figures, print_table, read_split, trial

TABLES = (
    "swiss_roll",
    "weather_nyc",
    "air_quality",
    "citeseq_cbmc",
    "california_location",
    "sarcos",
    "photoz_sdss",
    "power_plant",
    "weather_europe",
)
METHODS = PEERS | OWN
MEASURES = {
    "nll": ("Test NLL", ".2f"),
    "energy": ("Energy score", ".3f"),
    "coverage90": ("90% intervals cover", ".0%"),
    "seconds": ("CPU seconds to fit", ".1f"),
}


def _row(run: Run, table: str) -> dict[str, Result]:
    split = read_split(run.data / table)
    too_wide = split.test_y.shape[1] > NGBOOST_MAX_COLUMNS
    return {
        name: {}
        if name == "NGBoost" and too_wide
        else run.cell(f"tables/{table}", name, partial(trial, method, split))
        for name, method in METHODS.items()
    }


def _best_peer(row: dict[str, Result], measure: str) -> float:
    return min(row[name][measure] for name in PEERS if row[name].get(measure) is not None)


def main() -> None:
    run = Run.from_command_line(__doc__)
    results = {table: _row(run, table) for table in TABLES}
    for measure, (title, form) in MEASURES.items():
        shown = partial(figures, form=form, bold_least=measure in ("nll", "energy"))
        rows = [
            [table, *shown([cell.get(measure) for cell in row.values()])]
            for table, row in results.items()
        ]
        print_table([title, *METHODS], rows)
    if all(
        "nll" in row["default"] and any(row[name] for name in PEERS) for row in results.values()
    ):
        rows_of = results.values()
        gaps = [row["default"]["nll"] - _best_peer(row, "nll") for row in rows_of]
        ratios = [row["default"]["energy"] / _best_peer(row, "energy") for row in rows_of]
        print(
            f"Against the best peer on each table, the default's NLL differs by {min(gaps):+.2f} "
            f"to {max(gaps):+.2f} nats,\nand its energy score is {min(ratios):.3f} to "
            f"{max(ratios):.3f} times as large: {statistics.geometric_mean(ratios):.3f} in "
            "geometric mean."
        )


if __name__ == "__main__":
    main()
