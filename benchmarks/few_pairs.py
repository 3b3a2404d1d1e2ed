"""The mean's error from 10 and 25 pairs, on seven tables with many unpaired rows."""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV

import fewpair
from benchmarks.trials import print_table
from fewpair.model.arrays import Floats

TABLES = ["cite_bmmc", "snareseq", "citeseq_cbmc", "weather_europe"]
TABLES += ["sarcos", "weather_nyc", "air_quality"]


def sides(data: Path, table: str) -> tuple[Floats, Floats]:
    """x and y, with every row a pair."""
    if table == "cite_bmmc":
        cells = np.load(data / "wide" / "cite_bmmc.npz")
        rna, protein = cells["rna"].astype(float), np.log1p(cells["protein"].astype(float))
        rna = np.log1p(rna / rna.sum(axis=1, keepdims=True) * 1e4)
        return rna, protein - protein.mean(axis=1, keepdims=True)
    path = data / ("as_found/snareseq.csv" if table == "snareseq" else f"{table}/test.csv")
    x, y = (pd.read_csv(path).filter(regex=f"^{side}_").to_numpy(float) for side in "xy")
    if table == "snareseq":
        return x / np.linalg.norm(x, axis=1)[:, None], y / np.linalg.norm(y, axis=1)[:, None]
    return (x - x.mean(axis=0)) / x.std(axis=0), (y - y.mean(axis=0)) / y.std(axis=0)


def cut(x: Floats, y: Floats, pairs: int, seed: int) -> tuple[dict[str, Floats], Floats, Floats]:
    """The arguments of `fit`, and a quarter of the rows' x and y to test on."""
    order, tested = np.random.default_rng(seed).permutation(len(x)), len(x) // 4
    test, paired, rest = np.split(order, [tested, tested + pairs])
    unpaired = {"unpaired_x": x[rest[::2]], "unpaired_y": y[rest[1::2]]}
    return {"paired_x": x[paired], "paired_y": y[paired], **unpaired}, x[test], y[test]


def errors(x: Floats, y: Floats, pairs: int, seed: int) -> list[float]:
    """The RMSE of the default fit's mean, and of a ridge."""
    given, asked, truth = cut(x, y, pairs, seed)
    ours = fewpair.fit(**given, seed=seed).conditional(asked).mean()
    ridge = RidgeCV(np.logspace(-3, 5, 25)).fit(given["paired_x"], given["paired_y"])
    return [np.sqrt(np.mean((each - truth) ** 2)) for each in (ours, ridge.predict(asked))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--splits", type=int, default=5)
    arguments = parser.parse_args()
    lines = []
    for table, pairs in product(TABLES, (10, 25)):
        x, y = sides(arguments.data, table)
        found = [errors(x, y, pairs, seed) for seed in range(arguments.splits)]
        ours, ridge = np.exp(np.log(found).mean(axis=0))
        lines.append([table, str(pairs), f"{ours:.4g}", f"{ridge:.4g}", f"{ours / ridge:.3f}"])
    print_table(["Table", "Pairs", "RMSE", "Ridge", "Ratio"], lines)


if __name__ == "__main__":
    main()
