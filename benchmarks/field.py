"""The default fit on tables that nobody chose, and how far its report can be trusted.

Prints Markdown. `DATA/field` has one CSV for each table, with both sides in every row.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import fewpair
from benchmarks.peers import PEERS
from benchmarks.splits import few_pairs
from benchmarks.trials import DRAWS, Training, as_numbers, energy, print_table

RIVALS = ("ridge", "GP", "forest")
# This share of the energy of ignoring x is added to both sides, so that rounding doesn't count.
_SLACK = 0.005


def figures(rows: pd.DataFrame, pairs: int, seed: int, *, rivals: bool) -> tuple[float, float]:
    """Our energy over the best rival's, and the reported gain less that on the test rows."""
    train, test = few_pairs(rows.sample(frac=1, random_state=seed + 1), pairs)
    x, y = (list(train.filter(regex=f"^{side}_")) for side in "xy")
    paired, truth, rng = (
        train[y][:pairs].to_numpy(float),
        test[y].to_numpy(float),
        np.random.default_rng(0),
    )
    model = fewpair.fit(train, x=x, y=y, seed=seed, progress=False)
    ours = energy(model.conditional(test).sample(DRAWS, 0), truth)
    blind = energy(rng.choice(paired, (len(truth), 2 * DRAWS)), truth)
    flattery = model.report["skill"]["gain"] - (1 - ours / blind)
    if not rivals:
        return np.nan, flattery
    own, asked = as_numbers(train[x][:pairs], test[x])
    training = Training(own, paired, own[:0], paired[:0])
    best = min(energy(PEERS[name](training).sample(asked, DRAWS, rng), truth) for name in RIVALS)
    return (ours + _SLACK * blind) / (best + _SLACK * blind), flattery


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    tables = {
        path.name.split(".")[0]: pd.read_csv(path) for path in sorted(given.data.glob("field/*"))
    }
    ratios, at_100 = np.transpose(
        [figures(e, 100, given.seed, rivals=True) for e in tables.values()]
    )
    _, at_25 = np.transpose([figures(e, 25, given.seed, rivals=False) for e in tables.values()])
    behind = [
        f"{name} {ratio:.2f}" for name, ratio in zip(tables, ratios, strict=True) if ratio > 1.05
    ]
    print_table(
        ["Figure", "Value"],
        [
            ["Energy over the best peer's, median", f"{np.median(ratios):.3f}"],
            ["Tables over 1.05", ", ".join(behind) or "none"],
            ["Reported gain less test gain, 100 pairs", f"{100 * at_100.mean():+.1f} points"],
            ["The same, 25 pairs", f"{100 * at_25.mean():+.1f} points"],
        ],
    )


if __name__ == "__main__":
    main()
