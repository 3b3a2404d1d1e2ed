"""The accuracy benchmark's tables, cut to a number of pairs.

The real tables hold 100 pairs, and their test rows are never fitted to. More pairs come from the
long tables, in which every row is a pair.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.trials import Split, Training, read_split

MOST_PAIRS = 800
_MOST_TESTS, _MOST_UNPAIRED = 500, 2000
_SENSORS = ["PT08.S1(CO)", "PT08.S2(NMHC)", "PT08.S3(NOx)", "PT08.S4(NO2)", "PT08.S5(O3)"]
_AIR_X, _AIR_Y = [*_SENSORS, "T", "RH", "AH"], ["CO(GT)", "NOx(GT)", "NO2(GT)"]


def _from_rows(tests: pd.DataFrame, pool: pd.DataFrame) -> Split:
    """With the whole pool as pairs."""
    x, y, *tested = (
        rows.filter(regex=f"^{side}_").to_numpy(float) for rows in (pool, tests) for side in "xy"
    )
    return Split(Training(x, y, x[:0], y[:0]), *tested)


def _at_random(rows: pd.DataFrame) -> Split:
    rows = rows.sample(frac=1, random_state=0)
    tests = min(_MOST_TESTS, len(rows) - MOST_PAIRS)
    return _from_rows(rows[:tests], rows[tests:])


def _air_quality(data: Path) -> Split:
    """The table's test pairs, and the original file's rows from other days."""
    split = read_split(data / "air_quality")
    raw = pd.read_csv(data / "as_found/AirQualityUCI.csv", sep=";", decimal=",")
    raw = raw.replace(-200, np.nan).dropna(subset=_AIR_X + _AIR_Y)
    tested = raw.merge(pd.DataFrame(split.test_x[:, : len(_SENSORS)], columns=_SENSORS))
    if len(tested) < len(split.test_x):
        raise SystemExit("some of air_quality's test rows are not in AirQualityUCI.csv")
    rows = raw[~raw["Date"].isin(tested["Date"])]
    x, y = rows[_AIR_X].to_numpy(), rows[_AIR_Y].to_numpy()
    return replace(split, training=Training(x, y, x[:0], y[:0]))


def _as_found(name: str, data: Path) -> Split:
    """Its columns of numbers that have no gaps."""
    rows = pd.read_csv(data / "as_found" / f"{name}.csv")
    return _at_random(rows.select_dtypes("number").dropna(axis=1))


def _within_y(table: str, data: Path) -> Split:
    """The last two y columns from the other ones, over the training rows that have y."""
    rows = pd.read_csv(data / table / "train.csv").filter(regex="^y_").dropna()
    return _at_random(rows.rename(columns={name: f"x_{name}" for name in rows.columns[:-2]}))


LONG = {
    "long/air_quality": _air_quality,
    **{f"long/{name}": partial(_as_found, name) for name in ("ames", "water_quality", "snareseq")},
    **{
        f"long/{Path(table).name}_y": partial(_within_y, table)
        for table in ("weather_nyc", "citeseq_cbmc", "sarcos", "more/epa_air")
    },
}


def cut(data: Path, table: str, pairs: int, seed: int) -> Split:
    """The seed shuffles the pairs, and the first are kept. The rest each lose one side."""
    split = LONG[table](data) if table in LONG else read_split(data / table)
    whole = split.training
    order = np.random.default_rng(seed).permutation(len(whole.x))
    kept, rest = order[:pairs], order[pairs:][: 2 * _MOST_UNPAIRED]
    unpaired_x = np.r_[whole.unpaired_x, whole.x[rest[::2]]]
    unpaired_y = np.r_[whole.unpaired_y, whole.y[rest[1::2]]]
    training = Training(whole.x[kept], whole.y[kept], unpaired_x, unpaired_y, seed)
    return replace(split, training=training)


def few_pairs(rows: pd.DataFrame, pairs: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Training and test rows, from shuffled pairs. Beyond `pairs`, a row keeps one side."""
    tests = min(_MOST_TESTS, len(rows) // 4)
    pool, side = rows[tests:], (len(rows) - tests - pairs) // 2
    only_x, only_y = pool[pairs:][:side], pool[pairs + side :][:side]
    parts = pool[:pairs], only_x.filter(regex="^x_"), only_y.filter(regex="^y_")
    return pd.concat(parts, ignore_index=True), rows[:tests]
