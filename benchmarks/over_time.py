"""Logs whose first rows are the pairs, scored on later rows. Prints Markdown."""

import argparse
import statistics
from pathlib import Path

import numpy as np
import pandas as pd

import fewpair
from benchmarks.peers import PEERS
from benchmarks.trials import DRAWS, Training, as_numbers, energy, print_table

TABLES = ("air_quality", "epa_sensor", "gas_turbine", "purpleair", "quant_gas")
RIVALS = ("ridge", "GP", "forest")


def figures(folder: Path, seeds: int) -> list[float]:
    train, test = (pd.read_csv(folder / f"{name}.csv") for name in ("train", "test"))
    x, y = (list(train.filter(regex=f"^{side}_")) for side in "xy")
    pairs, truth, found = train.dropna(subset=y), test[y].to_numpy(float), []
    for seed in range(seeds):
        given = fewpair.fit(train, x=x, y=y, seed=seed).conditional(test)
        low, high = given.quantiles([0.05, 0.95]).swapaxes(0, 1)
        covered = ((low <= truth) & (truth <= high)).mean()
        found.append([energy(given.sample(DRAWS, 0), truth), covered, given.unfamiliar.mean()])
    own, asked = as_numbers(pairs[x], test[x])
    training = Training(own, pairs[y].to_numpy(float), own[:0], truth[:0])
    rng = np.random.default_rng(0)
    best = min(energy(PEERS[name](training).sample(asked, DRAWS, rng), truth) for name in RIVALS)
    ours, covered, flagged = np.mean(found, axis=0)
    return [ours, ours / best, covered, flagged]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    found = {name: figures(given.data / "over_time" / name, given.seeds) for name in TABLES}
    forms = ".3f", ".3f", ".0%", ".0%"
    rows = [[name, *map(format, own, forms)] for name, own in found.items()]
    print_table(["Log", "Energy", "Over the best peer's", "90% cover", "Flagged"], rows)
    print(f"Geometric mean: {statistics.geometric_mean(own[1] for own in found.values()):.3f}")


if __name__ == "__main__":
    main()
