"""Default models of the real tables, and rows of x to time them on."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import fewpair

REAL = (
    "weather_nyc",
    "air_quality",
    "citeseq_cbmc",
    "california_location",
    "sarcos",
    "photoz_sdss",
    "power_plant",
    "weather_europe",
    "more/enb",
    "more/naval",
    "more/protein",
    "more/epa_air",
    "more/solar_flare",
)
MIXED = tuple(
    f"mixed/{each}"
    for each in ("abalone", "births", "households", "nhanes", "statmatch_c", "yeast")
)


def model_file(data: Path, results: Path, table: str) -> Path:
    """Trained unless `results` has it."""
    path = results / f"{table.replace('/', '-')}.0.fewpair"
    if not path.exists():
        results.mkdir(parents=True, exist_ok=True)
        fewpair.fit(data / table / "train.csv", x="x_*", y="y_*").save(path)
    return path


def pairs_of(data: Path, table: str, rows: int) -> pd.DataFrame:
    """Test pairs, repeated as needed."""
    test = pd.read_csv(data / table / "test.csv")
    return test.sample(rows, replace=True, random_state=0).reset_index(drop=True)


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    """The median of as many runs as fit in about half a second."""
    times: list[float] = []
    while sum(times) < 0.5 or (len(times) < 3 and sum(times) < 3):
        start = clock()
        work()
        times.append(clock() - start)
    return float(np.median(times))
