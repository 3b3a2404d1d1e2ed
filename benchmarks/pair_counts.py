"""Test NLL against the number of pairs, from 10 to 1000. Prints Markdown and draws a figure."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.peers import OWN, PEERS
from benchmarks.trials import Run, Split, Training, figures, print_table, read_split, trial
from fewpair.training import swiss_roll

COUNTS = (10, 30, 100, 300, 1000)
METHODS = {name: (PEERS | OWN)[name] for name in ("ridge", "GP", "joint mixture", *list(OWN)[1:])}
_SENSORS = ["PT08.S1(CO)", "PT08.S2(NMHC)", "PT08.S3(NOx)", "PT08.S4(NO2)", "PT08.S5(O3)"]
_AIR_X, _AIR_Y = [*_SENSORS, "T", "RH", "AH"], ["CO(GT)", "NOx(GT)", "NO2(GT)"]


def _swiss_roll(data: Path) -> Split:
    """The table, with pairs from our own generator."""
    split = read_split(data / "swiss_roll")
    x, y = swiss_roll.draw_pairs(max(COUNTS), np.random.default_rng(1))
    return replace(split, training=replace(split.training, x=x, y=y))


def _air_quality(data: Path) -> Split:
    """The table's test pairs, and training rows from the original file's other days."""
    split = read_split(data / "air_quality")
    raw = pd.read_csv(data / "as_found/AirQualityUCI.csv", sep=";", decimal=",")
    raw = raw.replace(-200, np.nan).dropna(subset=_AIR_X + _AIR_Y)
    tested = raw.merge(pd.DataFrame(split.test_x[:, : len(_SENSORS)], columns=_SENSORS))
    if len(tested) < len(split.test_x):
        raise SystemExit("some of air_quality's test rows are not in AirQualityUCI.csv")
    rows = raw[~raw["Date"].isin(tested["Date"])].sample(frac=1, random_state=0)
    x, y = rows[_AIR_X].to_numpy(), rows[_AIR_Y].to_numpy()
    pairs = max(COUNTS)
    training = Training(x[:pairs], y[:pairs], x[pairs::2][:2000], y[pairs + 1 :: 2][:2000])
    return replace(split, training=training)


def _first(split: Split, pairs: int) -> Split:
    data = split.training
    return replace(split, training=replace(data, x=data.x[:pairs], y=data.y[:pairs]))


def main() -> None:
    run = Run.from_command_line(__doc__)
    splits = {"swiss_roll": _swiss_roll(run.data), "air_quality": _air_quality(run.data)}
    figure = Figure((9, 3.4), layout="constrained")
    for (table, split), axes in zip(splits.items(), figure.subplots(1, len(splits)), strict=True):
        rows = [
            [
                run.cell(
                    f"pairs/{table}/{count}", name, partial(trial, method, _first(split, count))
                ).get("nll")
                for name, method in METHODS.items()
            ]
            for count in COUNTS
        ]
        print_table(
            [f"Pairs, {table}", *METHODS],
            [
                [str(count), *figures(row, ".2f", bold_least=True)]
                for count, row in zip(COUNTS, rows, strict=True)
            ],
        )
        values = np.array(rows, float)
        for name, curve in zip(METHODS, values.T, strict=True):
            axes.semilogx(COUNTS, curve, ".-" if name in OWN else ".--", label=name)
        least = np.nanmin(values)
        # A few fits to ten pairs are tens of nats off, and would flatten the rest.
        axes.set(title=table, xlabel="pairs", ylabel="test NLL", ylim=(least - 0.2, least + 6))
        axes.set_xticks(COUNTS, map(str, COUNTS))
        axes.minorticks_off()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(run.figures / "pair-counts.png", dpi=90)


if __name__ == "__main__":
    main()
