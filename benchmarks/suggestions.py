"""From 25 pairs: 25 suggested rows against random ones, and the report's forecast. Prints Markdown.

A table's test file is cut in two. One half is the pool whose rows may be paired, and the other is
scored on.
"""

import argparse
import statistics
from pathlib import Path

import numpy as np
import pandas as pd

import fewpair
from benchmarks.models import REAL
from benchmarks.trials import DRAWS, energy, print_table

FIRST, SUGGESTED, RANDOM = 25, 25, 40


def energies(folder: Path, seed: int) -> tuple[list[float], float]:
    """At first, with the suggested rows, and with the random ones; and the forecast gain."""
    train, test = (pd.read_csv(folder / f"{name}.csv") for name in ("train", "test"))
    x, y = (list(train.filter(regex=f"^{side}_")) for side in "xy")
    has_x, has_y = (train[side].notna().any(axis=1) for side in (x, y))
    pairs, only_y = train[has_x & has_y].sample(FIRST, random_state=seed), train[~has_x]
    test = test.sample(frac=1, random_state=seed)[:2000]
    pool, scored = test[: len(test) // 2], test[len(test) // 2 :]

    def fitted(rows: np.ndarray) -> fewpair.Model:
        unpaired = pool.drop(pool.index[rows])[x]
        return fewpair.fit(pairs, pool.iloc[rows], unpaired, only_y, x=x, y=y, seed=seed)

    first = fewpair.fit(pairs, pool[x], only_y, x=x, y=y, seed=seed)
    chosen = first.suggest(pd.concat([pool[x], pairs]), SUGGESTED)
    models = first, fitted(chosen), fitted(np.arange(RANDOM))
    truth = scored[y].to_numpy(float)
    found = [energy(each.conditional(scored).sample(DRAWS, 0), truth) for each in models]
    return found, first.report["doubling_gain"] or 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--tables", nargs="+", default=REAL)
    arguments, lines = parser.parse_args(), {}
    for table in arguments.tables:
        found, gains = zip(
            *(energies(arguments.data / table, s) for s in range(arguments.seeds)), strict=True
        )
        first, suggested, random = np.mean(found, axis=0)
        lines[table] = [suggested / first, random / first, suggested / random, 1 - np.mean(gains)]
    lines["geometric mean"] = list(
        map(statistics.geometric_mean, zip(*lines.values(), strict=True))
    )
    header = ["25 suggested", "40 random", "Their ratio", "Forecast for 25 random"]
    rows = [[table, *(f"{each:.3f}" for each in own)] for table, own in lines.items()]
    print_table(["Energy, over that at 25 pairs", *header], rows)


if __name__ == "__main__":
    main()
