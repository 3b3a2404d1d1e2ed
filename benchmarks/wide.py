"""Spectra and single cells beside their fields' methods, and wide data's cost. Prints Markdown."""

import argparse
import statistics
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor

import fewpair
from benchmarks.any_y import chances, logistic
from benchmarks.fit_cost import fit_cost
from benchmarks.trials import print_table
from fewpair.model.arrays import Floats

Line = tuple[str, list[float]]
_FOLDS = KFold(5, shuffle=True, random_state=0)
_COMPONENTS = 20
# Of piecewise standardisation: the window, its components, and whether they are scaled.
_WINDOWS = (3, 1, False), (12, 1, False), (12, 1, True), (25, 1, False), (25, 2, False)


def _split(rows: int, tested: int, pairs: int, seed: int) -> list[np.ndarray]:
    """The rows to test on, the pairs, and those with only x and only y."""
    test, paired, rest = np.split(
        np.random.default_rng(seed).permutation(rows), [tested, tested + pairs]
    )
    return [test, paired, rest[::2], rest[1::2]]


def _fit(x: Any, y: Any, split: list[np.ndarray]) -> fewpair.Model:
    _, pairs, only_x, only_y = split
    return fewpair.fit(
        paired_x=x[pairs], paired_y=y[pairs], unpaired_x=x[only_x], unpaired_y=y[only_y]
    )


def _transfers(x: Floats, y: Floats, asked: Floats, pls: Any) -> list[Floats]:
    """The mean difference, direct standardisation, and its piecewise form, tuned through `pls`."""
    from chemotools.adaptation import DirectStandardization, PiecewiseDirectStandardization

    def piecewise(setting: tuple[int, int, bool], kept: Any, new: Floats) -> Floats:
        peer = PiecewiseDirectStandardization(*setting)
        return peer.fit(x[kept], X_source=y[kept]).transform(new)

    def error(setting: tuple[int, int, bool]) -> float:
        kept, held = np.arange(len(x)) % 3 > 0, np.arange(len(x)) % 3 == 0
        moved = piecewise(setting, kept, x[held])
        return float(((pls.predict(moved) - pls.predict(y[held])) ** 2).sum())

    best = min(_WINDOWS, key=error)
    direct = DirectStandardization().fit(x, X_source=y).transform(asked)
    return [asked + (y - x).mean(axis=0), direct, piecewise(best, slice(None), asked)]


def spectra(data: Path, splits: int) -> Iterator[Line]:
    corn = np.load(data / "wide" / "nir_corn.npz")
    master, analytes = corn["inst1"], corn["analytes"] / corn["analytes"].std(axis=0)
    for name, pairs in product(("inst2", "inst3"), (10, 30)):
        x, errors, sizes = corn[name], [], []
        for seed in range(splits):
            test, *training = split = _split(len(x), 20, pairs, seed)
            known, paired = np.concatenate(training), training[0]
            search = GridSearchCV(PLSRegression(), {"n_components": range(4, 21, 2)}, cv=_FOLDS)
            pls = search.fit(master[known], analytes[known])
            model = _fit(x, master, split)
            moved = (
                model.conditional(x[test]).mean(),
                *_transfers(x[paired], master[paired], x[test], pls),
            )
            errors.append([np.sqrt(((pls.predict(e) - analytes[test]) ** 2).mean()) for e in moved])
            sizes.append(len(model.archive.pack()) / 1e6)
        ours, *others = np.mean(errors, axis=0)
        yield f"{name}, {pairs} pairs", [ours, *others, ours / min(others), max(sizes)]


def _components(counts: Floats, seen: np.ndarray) -> Floats:
    """Of the logged shares of all the `seen` rows, in their own scales, and the log total."""
    totals = counts.sum(axis=1, keepdims=True)
    logged = np.log1p(counts / totals * np.median(totals[seen]))
    found = PCA(_COMPONENTS, random_state=0).fit(logged[seen]).transform(logged)
    return np.c_[found, np.log(totals)]


def _cell_splits(counts: Floats, pairs: int, splits: int) -> Iterator[tuple[list[Any], Floats]]:
    for seed in range(splits):
        split = _split(len(counts), 150, pairs, seed)
        yield split, _components(counts, np.r_[split[1], split[2]])


def proteins(data: Path, splits: int) -> Iterator[Line]:
    for name, pairs in product(("cite_bmmc", "cite_eccite"), (30, 100)):
        cells, found = np.load(data / "wide" / f"{name}.npz"), []
        counts, protein = cells["rna"], cells["protein"]
        for split, components in _cell_splits(counts, pairs, splits):
            test, paired, *_ = split
            given = _fit(sparse.csr_array(counts), protein, split).conditional(counts[test])
            near = GridSearchCV(
                KNeighborsRegressor(),
                {"n_neighbors": [1, 2, 3, 5, 8, 12, 20]},
                scoring="neg_mean_squared_error",
                cv=_FOLDS,
            )
            own = components[paired], np.log1p(protein[paired])
            both = RidgeCV(np.logspace(-2, 5, 29)), near
            guesses = (
                np.log1p(given.sample(500, 0).clip(min=0)).mean(axis=1),
                *(each.fit(*own).predict(components[test]) for each in both),
            )
            truth = np.log1p(protein[test])
            scores = [r2_score(truth, each, multioutput="variance_weighted") for each in guesses]
            found.append([*scores, given.unfamiliar.mean()])
        yield f"{name}, {pairs} pairs", np.mean(found, axis=0).tolist()


def types(data: Path, splits: int) -> Iterator[Line]:
    cells = np.load(data / "wide" / "cite_bmmc.npz")
    counts, labels = cells["rna"], cells["cell_type"].astype(object)
    names, codes = np.unique(labels, return_inverse=True)
    for pairs in (30, 100):
        found = []
        for split, components in _cell_splits(counts, pairs, splits):
            test, paired, *_ = split
            model = _fit(sparse.csr_array(counts), labels, split)
            [(column, own)] = model.y_categories.items()
            given = model.conditional(counts[test])
            ours = np.array(own)[given.probabilities(column).argmax(axis=1)]
            known = components[paired], codes[paired]
            theirs = chances(logistic(*known, len(names)), *known, components[test], len(names))
            right = ours == labels[test], theirs.argmax(axis=1) == codes[test]
            found.append(np.mean([*right, given.unfamiliar], axis=1))
        yield f"cite_bmmc, {pairs} pairs", np.mean(found, axis=0).tolist()


def generated(rows: int, x_width: int, y_width: int) -> dict[str, Any]:
    """Counts, about 4% of them filled, and numbers that share five factors with them."""
    rng, parts = np.random.default_rng(0), []
    factors, loadings = rng.standard_normal((rows, 5)), 0.3 * rng.standard_normal((5, x_width))
    levels = rng.normal(-4, 1.2, x_width)
    for some in np.array_split(factors, max(1, rows * x_width // 5_000_000)):
        counts = rng.poisson(np.exp(some @ loadings + levels))
        parts.append(sparse.csr_array(counts.astype(np.float32)))
    x = sparse.vstack(parts, format="csr")
    y = factors[:200] @ rng.standard_normal((5, y_width)) + rng.standard_normal((200, y_width))
    return {"paired_x": x[:200], "paired_y": y, "unpaired_x": x[200:]}


def cost(data: Path, splits: int) -> Iterator[Line]:
    corn = np.load(data / "wide" / "nir_corn.npz")
    x, y = corn["inst2"], corn["inst1"]
    cases = {
        "air_quality": partial(dict, tables=[data / "air_quality" / "train.csv"], x="x_*", y="y_*"),
        "corn, 30 pairs": partial(
            dict, paired_x=x[:30], paired_y=y[:30], unpaired_x=x[30:45], unpaired_y=y[45:60]
        ),
    }
    for shape in (50_000, 2000, 10), (50_000, 20_000, 10), (2000, 200, 1000), (2000, 200, 10_000):
        cases["{:,} rows, {:,} → {:,}".format(*shape)] = partial(generated, *shape)
    first = None
    for name, arguments in cases.items():
        seconds, memory = fit_cost(arguments)
        first = first or seconds
        yield name, [seconds, seconds / first, memory]


PARTS: dict[str, tuple[Callable[[Path, int], Iterator[Line]], list[str]]] = {
    "spectra": (spectra, ["fewpair", "Mean difference", "DS", "PDS", "Over the best", "MB"]),
    "proteins": (proteins, ["R²", "Ridge", "Neighbours", "Flagged"]),
    "types": (types, ["Accuracy", "Logistic", "Flagged"]),
    "cost": (cost, ["Seconds", "Over air_quality", "GB"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--splits", type=int, default=5)
    arguments = parser.parse_args()
    for name in arguments.parts:
        measure, header = PARTS[name]
        with warnings.catch_warnings(action="ignore"):
            found = dict(measure(arguments.data, arguments.splits))
        if name == "spectra":
            columns = zip(*found.values(), strict=True)
            found["geometric mean"] = list(map(statistics.geometric_mean, columns))
        print_table(["Case", *header], [[k, *(f"{e:.3f}" for e in v)] for k, v in found.items()])


if __name__ == "__main__":
    main()
