"""Writes tables to develop on, so that no choice needs the benchmarks' own test rows.

Each predicts some x columns of a benchmark table from its other ones. Only `train.csv` is read.
A few more are generated.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

# A table, and how many of its x columns become y.
SHUFFLED = {
    "weather_nyc": 3,
    "air_quality": 2,
    "citeseq_cbmc": 6,
    "california_location": 2,
    "sarcos": 5,
    "photoz_sdss": 1,
    "power_plant": 1,
    "more/protein": 2,
    "more/naval": 2,
    "over_time/gas_turbine": 3,
    "over_time/epa_sensor": 1,
    "over_time/purpleair": 1,
}
IN_A_ROW = {"air_quality": 2, "epa_sensor": 1, "gas_turbine": 2, "purpleair": 1, "quant_gas": 1}
TEST_ROWS = 500


def _renamed(rows: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    rows = rows.filter(regex="^(x_|time$)").dropna()
    varied = [name for name in rows.filter(regex="^x_") if rows[name].nunique() > 30]
    chosen = rng.choice(varied, count, replace=False)
    return rows.rename(columns={name: f"y_{name[2:]}" for name in chosen}).reset_index(drop=True)


def _write(folder: Path, train: pd.DataFrame, test: pd.DataFrame) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    train.to_csv(folder / "train.csv", index=False)
    test.to_csv(folder / "test.csv", index=False)


def _write_shuffled(folder: Path, rows: pd.DataFrame, count: int = 100) -> None:
    held = min(TEST_ROWS, len(rows) // 2)
    test, pairs, rest = rows[:held], rows[held : held + count], rows[held + count :]
    unpaired = rest[::2].filter(regex="^x_"), rest[1::2].filter(regex="^y_")
    _write(folder, pd.concat([pairs, *unpaired]), test)


def generated(rng: np.random.Generator) -> Iterator[tuple[str, pd.DataFrame, int]]:
    """What the real tables lack, each with its number of pairs."""
    x, noise = rng.uniform(-1, 1, (3000, 6)), rng.standard_normal(3000)
    angle, sign = np.pi * x[:, 0], rng.choice([-1, 1], 3000)
    waves = np.sin(3 * x[:, 0] + 2 * x[:, 1] * x[:, 2]) + np.tanh(3 * x[:, 3:].sum(axis=1))
    for name, features, y, pairs in (
        ("ring", np.cos(angle), np.sin(angle) + 0.05 * noise, 100),
        ("inverse", x[:, 0] + 0.6 * np.sin(2 * angle) + 0.08 * noise, x[:, 0], 150),
        ("two_curves", x[:, :2], np.sin(angle) + x[:, 1] + 0.4 * sign + 0.08 * noise, 150),
        ("steps", x, (x[:, 0] > 0) + 2.0 * ((x[:, 1] > 0.3) & (x[:, 2] < 0)) + 0.2 * noise, 150),
        ("many_pairs", x, waves + 0.1 * noise, 1500),
    ):
        yield name, pd.DataFrame(features).add_prefix("x_").assign(y_0=y), pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    for name, count in SHUFFLED.items():
        rows = _renamed(pd.read_csv(arguments.data / name / "train.csv"), count, rng)
        rows = rows.filter(regex="^[xy]_").sample(frac=1, random_state=0)[:2600]
        _write_shuffled(arguments.out / "shuffled" / name.replace("/", "_"), rows)
    for name, count in IN_A_ROW.items():
        log = pd.read_csv(arguments.data / "over_time" / name / "train.csv")
        for turn in range(3):
            rows = _renamed(log[turn * len(log) // 5 :], count, rng)
            pairs = min(250, len(rows) // 3)
            later = rng.permutation(np.arange(pairs, len(rows)))[:TEST_ROWS]
            train = rows.copy()
            train.loc[pairs:, train.columns.str.startswith("y_")] = np.nan
            _write(arguments.out / "in_a_row" / f"{name}_{turn}", train, rows.loc[later])
    for name, rows, pairs in generated(rng):
        _write_shuffled(arguments.out / "generated" / name, rows, pairs)


if __name__ == "__main__":
    main()
