"""Categories in y, known cells of y, and filling in a table, beside peers. Prints Markdown."""

import argparse
import statistics
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

import fewpair
from benchmarks import peers
from benchmarks.models import MIXED, REAL, model_file
from benchmarks.trials import DRAWS, Training, as_numbers, print_table
from fewpair.model.arrays import Floats
from fewpair.training.stats.scores import column_scale, energy_by_row, log_losses

IMPUTATIONS = 10
TO_FILL = {
    "penguins_raw": (
        ["Island", "Clutch Completion", "Delta 15 N (o/oo)", "Delta 13 C (o/oo)"],
        [
            "Species",
            "Sex",
            "Culmen Length (mm)",
            "Culmen Depth (mm)",
            "Flipper Length (mm)",
            "Body Mass (g)",
        ],
    ),
    "ames": (
        ["x_Neighborhood", "x_Bldg_Type", "x_Year_Built", "x_Overall_Qual", "x_TotRms_AbvGrd"],
        [
            "y_SalePrice",
            "x_Gr_Liv_Area",
            "x_Lot_Area",
            "x_1st_Flr_SF",
            "x_Central_Air",
            "x_Kitchen_Qual",
        ],
    ),
}
Line = tuple[str, list[float]]


def coded(y: pd.DataFrame, labels: dict[str, list[str]]) -> Floats:
    """With each label as its index."""
    codes = {name: pd.Index(own).get_indexer(y[name]) for name, own in labels.items()}
    return y.assign(**codes).where(y.notna()).to_numpy(float)


def energy(draws: Floats, y: Floats, is_label: np.ndarray | bool = False) -> float:
    return float(energy_by_row(draws, y, column_scale(y, is_label)).mean())


def _tables(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """All the training rows, the pairs among them, and the test pairs."""
    train, test = (pd.read_csv(folder / f"{name}.csv") for name in ("train", "test"))
    has = [train.filter(regex=f"^{side}_").notna().any(axis=1) for side in "xy"]
    return train, train[has[0] & has[1]], test[:1000]


def chances(peer: Any, x: Floats, codes: np.ndarray, asked: Floats, size: int) -> Floats:
    found, seen = np.zeros((len(asked), size)), np.unique(codes)
    found[:, seen] = peer.fit(x, codes).predict_proba(asked) if len(seen) > 1 else 1.0
    return found


def logistic(x: Floats, codes: np.ndarray, size: int) -> LogisticRegression:
    """With its penalty by cross-validation. scikit-learn's own search fails on rare labels."""

    def loss(peer: LogisticRegression) -> float:
        return sum(
            log_losses(chances(peer, x[kept], codes[kept], x[held], size), codes[held]).sum()
            for kept, held in KFold(5, shuffle=True, random_state=0).split(x)
        )

    return min((LogisticRegression(C=c, max_iter=300) for c in np.logspace(-3, 3, 10)), key=loss)


def labels(data: Path, results: Path) -> Iterator[Line]:
    for table in MIXED:
        model, (_, pairs, test) = (
            fewpair.load(model_file(data, results, table)),
            _tables(data / table),
        )
        own, asked = as_numbers(pairs[model.x_columns], test[model.x_columns])
        y, truth = (coded(each[model.y_columns], model.y_categories) for each in (pairs, test))
        given, losses = model.conditional(test), []
        for name, known in model.y_categories.items():
            at = model.y_columns.index(name)
            codes, forest = (
                y[:, at].astype(int),
                RandomForestClassifier(300, min_samples_leaf=3, random_state=0),
            )
            both = logistic(own, codes, len(known)), forest
            found = [
                given.probabilities(name),
                *(chances(each, own, codes, asked, len(known)) for each in both),
            ]
            losses.append([log_losses(each, truth[:, at]).mean() for each in found])
        ours, *others = np.mean(losses, axis=0)
        is_label, rng = model.outcomes.is_label, np.random.default_rng(0)
        # The forest is grown on indicators, and its draws are found again among the pairs.
        wide = pd.get_dummies(pairs[model.y_columns], dtype=float)
        numbers = wide.columns.isin(model.y_columns)
        wide = wide.to_numpy() / np.where(numbers, column_scale(wide.to_numpy()), 1)
        drawn = peers.forest(own, np.c_[wide, 1e-9 * np.arange(len(y))]).sample(asked, DRAWS, rng)
        by_forest = energy(y[np.rint(drawn[..., -1] * 1e9).astype(int)], truth, is_label)
        by_us = energy(given.sample(DRAWS, rng), truth, is_label)
        yield table, [ours, *others, ours / min(others), by_us / by_forest]


def known(data: Path, results: Path) -> Iterator[Line]:
    for table in REAL:
        model, (train, pairs, test) = (
            fewpair.load(model_file(data, results, table)),
            _tables(data / table),
        )
        names, rng = model.y_columns, np.random.default_rng(0)
        if len(names) < 2 or table == "more/naval":
            continue
        inputs, truth = model.x_columns + names[::2], test[names[1::2]].to_numpy(float)
        own, asked = as_numbers(pairs[inputs], test[inputs])
        training = Training(own, pairs[names[1::2]].to_numpy(float), own[:0], truth[:0])
        fits = (peers.PEERS[name](training) for name in ("ridge", "GP", "forest"))
        best = min(energy(each.sample(asked, DRAWS, rng), truth) for each in fits)
        gapped = train.copy()
        gapped.loc[pairs.index, names] = pairs[names].mask(rng.random(pairs[names].shape) < 1 / 3)
        answers = [
            model.conditional(test),
            model.conditional(test, known=test[names[::2]]),
            fewpair.fit(gapped, x="x_*", y="y_*").conditional(test, known=test[names[::2]]),
        ]
        plain, told, with_gaps = (energy(e.sample(DRAWS, rng)[..., 1::2], truth) for e in answers)
        yield table, [told / plain, told / best, with_gaps / best]


def _by_chained_ridges(table: pd.DataFrame, y: list[str], labels: dict[str, list[str]]) -> Floats:
    """scikit-learn's draws numbers, so a label is the greatest of its drawn indicators."""
    texts = table.select_dtypes(exclude="number")
    blocks = [
        pd.get_dummies(texts[[n]], dtype=float).where(texts[n].notna(), axis=0) for n in texts
    ]
    wide, draws = pd.concat([table.drop(columns=texts.columns), *blocks], axis=1), []
    for seed in range(IMPUTATIONS):
        imputer = IterativeImputer(sample_posterior=True, skip_complete=True, random_state=seed)
        filled = pd.DataFrame(
            imputer.fit_transform((wide - wide.mean()) / wide.std()), columns=wide.columns
        )
        filled = filled * wide.std() + wide.mean()
        for name, own in labels.items():
            filled[name] = filled[[f"{name}_{label}" for label in own]].to_numpy().argmax(axis=1)
        draws.append(filled[y].to_numpy())
    return np.stack(draws, axis=1)


def _by_miceforest(table: pd.DataFrame, y: list[str], labels: dict[str, list[str]]) -> Floats:
    import miceforest

    plain = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    plain.columns = [f"c{at}" for at in range(plain.shape[1])]
    # Its default matching fails on a label that it is sure of.
    gapped = plain.columns[plain.isna().any()]
    matching = {name: "fast" if plain[name].dtype == "category" else "normal" for name in gapped}
    kernel = miceforest.ImputationKernel(
        plain, num_datasets=IMPUTATIONS, mean_match_strategy=matching, random_state=0
    )
    kernel.mice(4)
    filled = (kernel.complete_data(at).set_axis(table.columns, axis=1) for at in range(IMPUTATIONS))
    return np.stack([coded(each[y].astype(object), labels) for each in filled], axis=1)


def impute(data: Path, results: Path) -> Iterator[Line]:
    for name, (x, y) in TO_FILL.items():
        whole = pd.read_csv(data / "as_found" / f"{name}.csv")[x + y]
        table = whole.copy()
        table[y] = whole[y].mask(np.random.default_rng(0).random(whole[y].shape) < 0.3)
        model = fewpair.fit(table, x=x, y=y)
        filled, labels = model.impute(table, IMPUTATIONS, seed=0), model.y_categories
        ours = coded(filled[y], labels).reshape(len(table), IMPUTATIONS, -1)
        before, truth = coded(table[y], labels), coded(whole[y], labels)
        changed = np.count_nonzero((ours != before[:, None]) & ~np.isnan(before[:, None]))
        hidden, scale = (
            np.where(np.isnan(before), truth, np.nan),
            column_scale(truth, model.outcomes.is_label),
        )
        rows = ~np.isnan(hidden).all(axis=1)
        every = ours, _by_chained_ridges(table, y, labels), _by_miceforest(table, y, labels)
        yield name, [*(energy_by_row(e[rows], hidden[rows], scale).mean() for e in every), changed]


PARTS: dict[str, tuple[Callable[[Path, Path], Iterator[Line]], list[str]]] = {
    "labels": (
        labels,
        ["Log-loss", "Logistic", "Forest", "Over the better", "Energy over the forest's"],
    ),
    "known": (known, ["Over none known", "Over the best peer", "With gaps, over the best peer"]),
    "impute": (impute, ["Energy", "IterativeImputer", "miceforest", "Filled cells changed"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path, help="where the models are kept and reused")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    for name in arguments.parts:
        measure, header = PARTS[name]
        with warnings.catch_warnings(action="ignore"):
            found = dict(measure(arguments.data, arguments.results))
        if name != "impute":
            columns = zip(*found.values(), strict=True)
            found["geometric mean"] = list(map(statistics.geometric_mean, columns))
        lines = [[table, *(f"{each:.3f}" for each in own)] for table, own in found.items()]
        print_table(["Table", *header], lines)


if __name__ == "__main__":
    main()
