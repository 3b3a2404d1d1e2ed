"""Joins of logs: raw files beside hourly means made by hand, and correct joins that must stay.

Prints Markdown. python -m benchmarks.logs DATA
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import fewpair
from benchmarks.trials import print_table
from fewpair.training.data.options import Options
from fewpair.training.data.request import Request
from fewpair.training.tables import table_from

X = ["O3 (ppb)", "NO2 (ppb)", "PM2.5 (µg/m³)", "TEMP (°C)", "RH (%)"]
CUT = pd.Timestamp("2019-08-15")
LOCAL, UTC = (f"Time=Date ({zone})+Time ({zone})" for zone in ("LST", "UTC"))


def colocation(data: Path, unit: int, seed: int) -> list[float]:
    """RMSE on the later hours: by hand, from the raw files, and from those in two zones."""
    sensor, reference = data / f"logs/sensor_{unit}.csv", pd.read_csv(data / "logs/reference.csv")
    hours = pd.to_datetime(reference["Date (LST)"] + " " + reference["Time (LST)"])
    truth = reference.set_index(hours).query("Param == 'O3'")["Value"]
    minutes = pd.read_csv(sensor, skiprows=6, index_col="Time", parse_dates=True)[X]
    means = minutes.resample("h").mean().dropna(how="all").join(truth[truth.index < CUT])
    asked = {"x": X, "y": "Value", "seed": seed, "progress": False}
    models = [fewpair.fit(means.rename_axis("Time").reset_index(), **asked)]
    with tempfile.TemporaryDirectory() as folder:
        reference[hours < CUT].to_csv(first := Path(folder) / "reference.csv", index=False)
        for join in ({"on": LOCAL}, {"on": UTC, "zone": {sensor.name: "-05:00"}}):
            models.append(fewpair.fit(sensor, first, where="Param=O3", **join, **asked))
    found = [models[0].predict(means)["Value_mean"]]
    for model in models[1:]:
        found.append(model.predict(minutes.reset_index()).set_index("Time")["Value_mean"])
    errors = pd.concat(found, axis=1).sub(truth, axis=0).dropna()
    return np.sqrt((errors[errors.index >= CUT] ** 2).mean()).tolist()


def outcome(table: pd.DataFrame, keys: list[str], x: list[str], y: list[str]) -> str:
    """Of a table that is cut into x and y, and joined again."""

    def pairs(tables: list[pd.DataFrame], on: list[str]) -> np.ndarray:
        request = Request(Options(on=on), tables, x, y)
        data = request.read(lambda each, name: table_from(each, name=name))
        sides = [
            np.array([*side.labels[at], ""])[np.nan_to_num(cells, nan=-1).astype(int)]
            if at in side.labels
            else cells.astype(str)
            for side in (data.x, data.y)
            for at, cells in enumerate(side.cells[: data.pairs].T)
        ]
        return np.sort([",".join(row) for row in zip(*sides, strict=True)])

    apart = [table[keys + x], table[keys + y].dropna(subset=y, how="all")]
    try:
        return "same" if np.array_equal(pairs(apart, keys), pairs([table], [])) else "changed"
    except fewpair.InputError:
        return "refused"


def rejoined(data: Path) -> list[list[str]]:
    found: dict[str, list[str]] = {"over_time": [], "over_time, one column a side": [], "field": []}
    for path in [*sorted(data.glob("over_time/*/train.csv")), *sorted(data.glob("field/*.csv.gz"))]:
        table, is_log = pd.read_csv(path), path.name == "train.csv"
        x, y = (list(table.filter(regex=f"^{side}_")) for side in "xy")
        if "time" not in table:
            hours = pd.date_range("2020-01-01", periods=len(table), freq="h")
            table["time"] = hours.astype(str)
        keys = [name for name in ("time", "sensor") if name in table]
        found["over_time" if is_log else "field"].append(outcome(table, keys, x, y))
        if is_log:
            singles = [outcome(table, keys, [one], [other]) for one in x for other in y]
            found["over_time, one column a side"] += singles
    kinds = ("same", "changed", "refused")
    return [[name, *(str(own.count(each)) for each in kinds)] for name, own in found.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    print_table(["Joined again", "Same", "Changed", "Refused"], rejoined(arguments.data))
    rows = []
    for unit in (1, 2, 3) if arguments.seeds else ():
        runs = [colocation(arguments.data, unit, seed) for seed in range(arguments.seeds)]
        rows.append([str(unit), *(f"{each:.2f}" for each in np.median(runs, axis=0))])
    print_table(["Sensor", "By hand", "Raw files", "Raw, in two zones"], rows)


if __name__ == "__main__":
    main()
