"""How often 90% intervals from 5 and from 10 pairs hold, on generated problems. Prints Markdown."""

import argparse

import numpy as np
import pandas as pd

import fewpair
from benchmarks.splits import few_pairs
from benchmarks.trials import DRAWS, print_table

PROBLEMS = 20


def generated(problem: int, rows: int, seed: int) -> pd.DataFrame:
    """Straight, wavy, curved or skewed; of 1 to 8 inputs; with little noise to much."""
    rng, inputs = np.random.default_rng([problem, seed]), (1, 2, 3, 5, 8)[problem % 5]
    x = rng.normal(size=(rows, inputs))
    line = x @ rng.normal(size=(inputs, 1 + problem % 3)) / np.sqrt(inputs)
    mean = (line, np.sin(1.5 * line) + line / 2, line + line**2 / 2, line)[problem // 5]
    noise = rng.normal(size=line.shape) if problem % 4 else rng.standard_t(4, size=line.shape)
    y = mean + (0.1, 0.3, 0.6, 1.0)[problem % 4] * noise
    y = np.exp(0.6 * y) if problem // 5 == 3 else y
    return pd.DataFrame(x).add_prefix("x_").join(pd.DataFrame(y).add_prefix("y_"))


def cover(problem: int, pairs: int, seed: int) -> float:
    train, test = few_pairs(generated(problem, pairs + 1400, seed), pairs)
    model = fewpair.fit(train, x="x_*", y="y_*", seed=seed, progress=False)
    draws, y = model.conditional(test).sample(DRAWS, 0), test[model.y_columns].to_numpy()
    low, high = np.quantile(draws, [0.05, 0.95], axis=1, method="weibull")
    return float(((low <= y) & (y <= high)).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed, rows = parser.parse_args().seed, []
    for pairs in (5, 10):
        covers = [cover(problem, pairs, seed) for problem in range(PROBLEMS)]
        rows.append([str(pairs), f"{np.mean(covers):.1%}", f"{min(covers):.0%}"])
    print_table(["Pairs", "Mean cover", "Least"], rows)


if __name__ == "__main__":
    main()
