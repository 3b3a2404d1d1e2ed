"""Moving sentence embeddings between encoders, beside three linear peers. Prints Markdown."""

import argparse
import multiprocessing
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from timeit import repeat

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from threadpoolctl import threadpool_limits

import fewpair
from benchmarks.fit_cost import fit_cost
from benchmarks.trials import print_table
from fewpair.model.arrays import Floats

ENCODERS = ("minilm", "e5"), ("minilm", "mpnet"), ("mpnet", "e5")
PAIRS, PEER_PAIRS = (10, 25, 100, 500), (10, 15, 25, 35, 50, 70, 100, 150, 200, 300, 500)
_TESTED, _UNPAIRED, _COVERED = 1000, 2000, 200


@dataclass(frozen=True)
class Split:
    x: Floats
    y: Floats
    unpaired_x: Floats
    unpaired_y: Floats
    test_x: Floats
    test_y: Floats

    @property
    def arguments(self) -> dict[str, Floats]:
        unpaired = {"unpaired_x": self.unpaired_x, "unpaired_y": self.unpaired_y}
        return {"paired_x": self.x, "paired_y": self.y, **unpaired}

    def scores(self, predicted: Floats) -> dict[str, float]:
        """Top-1 by cosine after centring on y's mean, and R², in percent."""
        centre = self.test_y.mean(axis=0)
        nearest = ((predicted - centre) @ _unit(self.test_y - centre).T).argmax(axis=1)
        error = np.square(predicted - self.test_y).sum() / np.square(self.test_y - centre).sum()
        return {"top-1": 100 * np.mean(nearest == range(len(nearest))), "R²": 100 * (1 - error)}


def split_of(data: Path, encoders: tuple[str, str], pairs: int, seed: int, case: str) -> Split:
    rows = np.load(data / "embeddings" / "docstrings.npz")
    x, y = (rows[name].astype(np.float32) for name in encoders)
    order = np.random.default_rng(seed).permutation(len(x))
    test, paired, rest = np.split(order, [_TESTED, _TESTED + max(PAIRS)])
    only_x, only_y = np.split(rest, 2)
    if case == "other libraries":
        is_first = rows["library"][rest] == "cpython"
        only_x, only_y = rest[is_first], rest[~is_first]
    count = 200 if case == "200 a side" else _UNPAIRED
    paired, only_x, only_y = paired[:pairs], only_x[:count], only_y[:count]
    return Split(x[paired], y[paired], x[only_x], y[only_y], x[test], y[test])


def _unit(rows: Floats) -> Floats:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _rotation(x: Floats, y: Floats) -> Floats:
    left, singular, right = np.linalg.svd(x.T.astype(float) @ y, full_matrices=False)
    kept = singular > 1e-6 * singular[0]
    return (left[:, kept] @ right[kept]).astype(np.float32)


def ridge(split: Split) -> Floats:
    return RidgeCV(np.logspace(-3, 3, 13)).fit(split.x, split.y).predict(split.test_x)


def procrustes(split: Split, rounds: int = 0) -> Floats:
    """Centred on all rows. Each of the `rounds` adds the unpaired rows that are each other's
    nearest neighbours by CSLS (Conneau et al. 2018) to the pairs: self-learning."""
    x_mean = np.r_[split.x, split.unpaired_x].mean(axis=0)
    y_mean = np.r_[split.y, split.unpaired_y].mean(axis=0)
    x, only_x = _unit(split.x - x_mean), _unit(split.unpaired_x - x_mean)
    y, only_y = _unit(split.y - y_mean), _unit(split.unpaired_y - y_mean)
    rotation = _rotation(x, y)
    for _ in range(rounds):
        cosines = _unit(only_x @ rotation) @ only_y.T
        by_y, by_x = (
            np.partition(each, -10)[:, -10:].mean(axis=1) for each in (cosines.T, cosines)
        )
        scores = 2 * cosines - by_x[:, None] - by_y
        nearest = scores.argmax(axis=1)
        mutual = scores.argmax(axis=0)[nearest] == range(len(nearest))
        rotation = _rotation(np.r_[x, only_x[mutual]], np.r_[y, only_y[nearest[mutual]]])
    size = split.y.std(axis=0).mean() / split.x.std(axis=0).mean()
    return (split.test_x - x_mean) @ rotation * size + y_mean


PEERS: dict[str, Callable[[Split], Floats]] = {
    "ridge": ridge,
    "Procrustes": procrustes,
    "self-learning": partial(procrustes, rounds=10),
}


def ours(split: Split, seed: int) -> dict[str, float]:
    model = fewpair.fit(**split.arguments, seed=seed, progress=False)
    some, report = split.test_y[:_COVERED], model.report
    low, high = model.conditional(split.test_x[:_COVERED]).quantiles([0.05, 0.95]).swapaxes(0, 1)
    given = model.conditional(split.test_x)
    return split.scores(given.mean()) | {
        "cover": 100 * np.mean((low <= some) & (some <= high)),
        "reported top-1": 100 * report["retrieval"]["top1"],
        "reported gain": report["unpaired_gain"]["nll"],
        "NLL": -given.log_prob(split.test_y).mean(),
    }


def _measured(data: Path, job: tuple[str, str, int, tuple[str, str], int]) -> dict[str, object]:
    case, method, pairs, encoders, seed = job
    split = split_of(data, encoders, pairs, seed, case)
    if method == "pairs alone":
        model = fewpair.fit(paired_x=split.x, paired_y=split.y, seed=seed, progress=False)
        given = model.conditional(split.test_x)
        found = split.scores(given.mean()) | {"NLL": -given.log_prob(split.test_y).mean()}
    else:
        with threadpool_limits(1):
            found = ours(split, seed) if method == "fewpair" else split.scores(PEERS[method](split))
    return {"case": case, "method": method, "pairs": pairs, **found}


def _means(data: Path, splits: int, rows: list[tuple[str, str, int]]) -> pd.DataFrame:
    jobs = [(*row, *rest) for row in rows for rest in product(ENCODERS, range(splits))]
    with multiprocessing.Pool() as pool:
        found = pd.DataFrame(pool.map(partial(_measured, data), jobs, 1))
    means = found.groupby(["case", "method", "pairs"], sort=False).mean().reset_index()
    shown = means[means["pairs"].isin(PAIRS)].round(1).astype(str).replace("nan", "")
    print_table(list(shown), shown.fillna("").to_numpy().tolist())
    return means


def accuracy(data: Path, splits: int, figure: Path | None) -> None:
    rows = [("usual", "fewpair", pairs) for pairs in PAIRS]
    means = _means(data, splits, rows + list(product(["usual"], PEERS, PEER_PAIRS)))
    curves = {name: own.set_index("pairs")["top-1"] for name, own in means.groupby("method")}
    lines = []
    for name, pairs in product(PEERS, PAIRS[:2]):
        curve = curves[name].cummax()
        needed = np.exp(np.interp(curves["fewpair"][pairs], curve, np.log(curve.index)))
        lines.append([name, str(pairs), f"{needed:.0f}"])
    print_table(["Peer", "To match our", "Needs"], lines)
    if figure:
        _plot(curves, figure)


def _plot(curves: dict[str, pd.Series], path: Path) -> None:
    from matplotlib.figure import Figure

    axes = Figure((6.4, 3.4), layout="constrained").subplots()
    for name in ("fewpair", *reversed(PEERS)):
        axes.plot(curves[name], "o-", label=name, lw=3 if name == "fewpair" else 1.2, ms=4)
    axes.set(xscale="log", ylim=(0, 100), xlabel="Pairs", ylabel="Right row among 1,000 (%)")
    axes.set_xticks(PAIRS, map(str, PAIRS))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    axes.figure.savefig(path, dpi=110)


def hard(data: Path, splits: int, figure: Path | None) -> None:
    cases, counts = ("other libraries", "200 a side"), (25, 100)
    rows = [
        *product(cases, ("fewpair", "ridge"), counts),
        *product(["usual"], ["pairs alone"], counts),
    ]
    _means(data, splits, rows)


def generated(rows: int) -> dict[str, Floats]:
    """384 → 768 from 25 pairs: two noisy rotations of one mixture of many clusters."""
    rng, decay = np.random.default_rng(0), (np.arange(256) + 10.0) ** -0.6
    centres = rng.standard_normal((300, 256))
    maps = [decay[:, None] * np.linalg.qr(rng.standard_normal((n, 256))).Q.T for n in (384, 768)]

    def drawn(count: int, *sides: int) -> list[Floats]:
        latent = centres[rng.integers(300, size=count)] + rng.standard_normal((count, 256))
        noisy = (latent + 0.7 * rng.standard_normal(latent.shape) for _ in sides)
        return [
            _unit(own @ maps[at]).astype(np.float32) for own, at in zip(noisy, sides, strict=True)
        ]

    x, y = drawn(25, 0, 1)
    return {
        "paired_x": x,
        "paired_y": y,
        "unpaired_x": drawn(rows, 0)[0],
        "unpaired_y": drawn(rows, 1)[0],
    }


def _real(data: Path) -> dict[str, Floats]:
    return split_of(data, ENCODERS[1], 100, 0, "usual").arguments


def cost(data: Path, splits: int, figure: Path | None) -> None:
    cases = {
        "air_quality": partial(dict, tables=[data / "air_quality" / "train.csv"], x="x_*", y="y_*"),
        "384 → 768, 2,000 a side": partial(_real, data),
        **{f"generated, {n:,} a side": partial(generated, n) for n in (10_000, 100_000)},
    }
    found = {name: fit_cost(arguments) for name, arguments in cases.items()}
    first = found["air_quality"][0]
    lines = [[k, f"{s:.1f}", f"{s / first:.2f}", f"{gb:.2f}"] for k, (s, gb) in found.items()]
    print_table(["Fit", "Seconds", "Over air_quality", "GB"], lines)

    split = split_of(data, ENCODERS[1], 25, 0, "usual")
    model, x = fewpair.fit(**split.arguments), np.tile(split.test_x, (10, 1))
    matrix, lines = np.ones((384, 768), np.float32), []
    for threads in (1, multiprocessing.cpu_count()):
        with threadpool_limits(threads):
            bare, mean = (
                np.median(repeat(each, number=1, repeat=9))
                for each in (lambda: x @ matrix, lambda: model.conditional(x).mean())
            )
        lines.append([str(threads), f"{mean:.3f}", f"{mean / bare:.2f}"])
    print_table(["Threads", "Seconds for 10,000 means", "Over a float32 product"], lines)


def main() -> None:
    parts = {each.__name__: each for each in (accuracy, hard, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--figure", type=Path)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.data, arguments.splits, arguments.figure)


if __name__ == "__main__":
    main()
