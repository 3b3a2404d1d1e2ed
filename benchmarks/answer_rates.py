"""Rows a second in process, beside a Gaussian process and a quantile forest. Prints Markdown."""

import argparse
import statistics
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from quantile_forest import RandomForestQuantileRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from threadpoolctl import threadpool_limits

import fewpair
from benchmarks.models import REAL, model_file, pairs_of, seconds
from benchmarks.trials import as_numbers, print_table

ROWS = 4000
LEVELS = [0.05, 0.5, 0.95]


def rates(data: Path, results: Path, table: str) -> list[float]:
    """Draws a second, and then the ratios."""
    model = fewpair.load(model_file(data, results, table))
    frame, train = pairs_of(data, table, ROWS), pd.read_csv(data / table / "train.csv")
    x, y = frame[model.x_columns], frame[model.y_columns]
    pairs = train.dropna(subset=model.y_columns).dropna(subset=model.x_columns, how="all")
    # The peers get their rows ready as an array, which fewpair has to make for itself.
    own, asked = as_numbers(pairs[model.x_columns], x)
    targets = pairs[model.y_columns].to_numpy().squeeze()
    kernel = ConstantKernel() * Matern(np.sqrt(own.shape[1]), nu=2.5) + WhiteKernel(0.1)
    with warnings.catch_warnings(action="ignore"):
        process = GaussianProcessRegressor(kernel, normalize_y=True).fit(own, targets)
    forest = RandomForestQuantileRegressor(100, random_state=0).fit(own, targets)
    gapped = x.mask(
        np.random.default_rng(0).integers(x.shape[1], size=(ROWS, 1)) == range(x.shape[1])
    )
    some = y[model.y_columns[::2]]
    by_process = seconds(lambda: process.predict(asked, return_std=True))
    by_forest = seconds(lambda: forest.predict(asked, quantiles=LEVELS))
    draw = seconds(lambda: model.conditional(x).sample())
    summary = seconds(lambda: model.conditional(x).summary(LEVELS))
    return [
        ROWS / draw,
        by_process / draw,
        by_process / seconds(lambda: model.conditional(x).log_prob(y)),
        by_forest / summary,
        seconds(lambda: model.conditional(gapped).sample()) / draw,
        seconds(lambda: model.conditional(gapped).summary(LEVELS)) / summary,
        seconds(lambda: model.conditional(x, known=some).sample()) / draw,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path, help="where the models are kept and reused")
    parser.add_argument("--tables", nargs="+", default=REAL)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        found = {each: rates(arguments.data, arguments.results, each) for each in arguments.tables}
    found["geometric mean"] = list(
        map(statistics.geometric_mean, zip(*found.values(), strict=True))
    )
    ratios = ["Draws / GP", "`log_prob` / GP", "Summary / forest"]
    print_table(
        [
            "Table",
            "Draws a second",
            *ratios,
            "A gap's cost: draw",
            "A gap's cost: summary",
            "Known y: draw",
        ],
        [
            [table, f"{round(rate, -3):,.0f}", *(f"{each:.2f}" for each in rest)]
            for table, (rate, *rest) in found.items()
        ],
    )


if __name__ == "__main__":
    main()
