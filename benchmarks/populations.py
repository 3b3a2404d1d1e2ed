"""Samples from populations whose truth is known, each with y in only a few of its rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

ROWS, HOURS, PAIRED_HOURS = 2000, 24 * 60, 24 * 14
FIELD_PAIRS = 100


@dataclass(frozen=True)
class Sample:
    population: pd.DataFrame
    table: pd.DataFrame  # what is analysed
    x: list[str]
    y: list[str]
    others: list[pd.DataFrame] = field(default_factory=list)  # more tables to train on

    @property
    def paired(self) -> np.ndarray:
        return self.table[self.y].notna().all(axis=1).to_numpy()


@cache
def _read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path)


def _drawn(population: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return population.sample(ROWS, replace=True, random_state=rng).reset_index(drop=True)


def _kept(
    rows: pd.DataFrame, y: list[str], pairs: int, odds: np.ndarray | None, rng: np.random.Generator
) -> pd.DataFrame:
    """With y in so many rows, chosen in proportion to `odds`."""
    chosen = rng.choice(
        len(rows), pairs, replace=False, p=None if odds is None else odds / odds.sum()
    )
    return rows.assign(**{name: rows[name].where(rows.index.isin(chosen)) for name in y})


def workers(pairs: int, by_x: bool, data: Path, rng: np.random.Generator) -> Sample:
    """By x, the educated and the old are several times likelier to be asked their earnings."""
    population = _read(data / "populations/workers.csv.gz")
    rows = _drawn(population, rng)
    odds = np.exp(0.25 * rows["education"] + 0.04 * rows["age"]).to_numpy() if by_x else None
    table = _kept(rows, ["earnings"], pairs, odds, rng)
    return Sample(population, table, ["gender", "age", "region", "education"], ["earnings"])


def wilms(by_x: bool, data: Path, rng: np.random.Generator) -> Sample:
    """By x, a relapse or an unfavourable local reading is three times likelier to be reread."""
    population = _read(data / "populations/wilms.csv")[["instit", "stage", "rel", "age", "histol"]]
    population = population.assign(histol=population["histol"].map({1: "good", 2: "bad"}))
    rows = _drawn(population, rng)
    odds = 1 + 2.0 * ((rows["rel"] == 1) | (rows["instit"] == 2)).to_numpy() if by_x else None
    table = _kept(rows, ["histol"], 150, odds, rng)
    return Sample(population, table, ["instit", "stage", "rel", "age"], ["histol"])


def fused(data: Path, rng: np.random.Generator) -> Sample:
    """One survey has earnings and the other education. 75 rows of the first have both."""
    population = _read(data / "populations/workers.csv.gz")
    first = _kept(_drawn(population, rng), ["education"], 75, None, rng)
    second = _drawn(population, rng).drop(columns="earnings")
    return Sample(
        population, first, ["gender", "age", "region"], ["earnings", "education"], [second]
    )


def noise(data: Path, rng: np.random.Generator) -> Sample:
    """x says nothing of earnings."""
    population, x = _read(data / "populations/workers.csv.gz"), [f"x{at}" for at in range(10)]
    rows = _drawn(population[["earnings"]], rng)
    rows[x] = rng.standard_normal((ROWS, len(x)))
    return Sample(population, _kept(rows, ["earnings"], 75, None, rng), x, ["earnings"])


def field_table(name: str, data: Path, rng: np.random.Generator) -> Sample:
    population = _read(data / f"field/{name}.csv.gz")
    x, y = (list(population.filter(regex=f"^{side}_")) for side in "xy")
    return Sample(population, _kept(_drawn(population, rng), y, FIELD_PAIRS, None, rng), x, y)


def field_names(data: Path) -> list[str]:
    """Every fourth, by name."""
    return sorted(path.name.split(".")[0] for path in data.glob("field/*"))[::4]


def generated_log(rng: np.random.Generator) -> Sample:
    """Two months of hours, with a reference for two weeks. Its errors last 2 to 12 hours."""

    def persistent(hours: float) -> np.ndarray:
        kept = np.exp(-1 / hours)
        return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.standard_normal(2 * HOURS))[HOURS:]

    cycle = np.sin(np.arange(HOURS) * 2 * np.pi / 24)
    raw, temperature = 30 + 8 * persistent(8) + 5 * cycle, 15 + 4 * persistent(24) + 4 * cycle
    share = rng.uniform(0.5, 1)
    errors = np.sqrt(share) * persistent(rng.uniform(2, 12))
    errors += np.sqrt(1 - share) * rng.standard_normal(HOURS)
    log = pd.DataFrame(
        {
            "time": pd.date_range("2024-03-01", periods=HOURS, freq="h"),
            "raw": raw,
            "temperature": temperature,
            "reference": 5 + 0.8 * raw + 0.3 * temperature + 3 * errors,
        }
    )
    table = log.assign(reference=log["reference"].where(log.index < PAIRED_HOURS))
    return Sample(log, table, ["raw", "temperature"], ["reference"])


SURVEYS: dict[str, Callable[[Path, np.random.Generator], Sample]] = {
    "workers, 75 at random": partial(workers, 75, False),
    "workers, 75 by x": partial(workers, 75, True),
    "workers, 300 at random": partial(workers, 300, False),
    "workers, 300 by x": partial(workers, 300, True),
    "wilms, 150 at random": partial(wilms, False),
    "wilms, 150 by x": partial(wilms, True),
    "fused, 75 shared": fused,
    "noise, 75 at random": noise,
}
