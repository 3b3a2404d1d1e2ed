"""Whether intervals for a population hold, and how wide they are. Prints Markdown.

Each sample is fitted afresh. `RESULTS` keeps each one's intervals, so a run can be continued.
"""

import argparse
import json
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_ci
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold

import fewpair
from benchmarks import populations
from benchmarks.populations import SURVEYS, Sample
from benchmarks.trials import as_numbers, print_table
from fewpair.model.model import Model

IMPUTATIONS, FIELD_SAMPLES = 20, 10
HOURLY = ("air_quality", "epa_sensor", "quant_gas")
Figures = dict[str, tuple[float, float]]  # each one's value and variance, from a complete table
Result = dict[str, Any]


def _mean(values: pd.Series) -> tuple[float, float]:
    return values.mean(), values.var() / len(values)


def _quantile(values: pd.Series, level: float) -> tuple[float, float]:
    """With Woodruff's variance."""
    reach = 2 * np.sqrt(level * (1 - level) / len(values))
    low, middle, high = np.quantile(values, np.clip([level - reach, level, level + reach], 0, 1))
    return middle, ((high - low) / 4) ** 2


def _of_slopes(table: pd.DataFrame) -> Figures:
    """Of log earnings on education and on being a woman, beside age. With White's variances."""
    education, gender, age, earnings = (
        table[each].to_numpy() for each in ("education", "gender", "age", "earnings")
    )
    # No bounds are declared, so a rare draw is below the population's least value, of 2.
    x, y = np.c_[education, gender == "female", age, np.ones(len(table))], np.log(earnings.clip(2))
    hat = np.linalg.inv(x.T @ x) @ x.T
    slopes = hat @ y
    variances = hat**2 @ (y - x @ slopes) ** 2
    return {"education": (slopes[0], variances[0]), "female": (slopes[1], variances[1])}


def _of_workers(table: pd.DataFrame) -> Figures:
    earnings = table["earnings"]
    return {
        "mean": _mean(earnings),
        "share": _mean(earnings > 25.1),
        "quantile": _quantile(earnings, 0.25),
        **_of_slopes(table),
    }


def _of_wilms(table: pd.DataFrame) -> Figures:
    bad = table["histol"] == "bad"
    counts = np.bincount(2 * table["rel"] + bad, minlength=4) + 0.5
    odds_ratio = np.log(counts) @ [1, -1, -1, 1], (1 / counts).sum()
    return {"share": _mean(bad), "log odds ratio": odds_ratio}


def _of_fused(table: pd.DataFrame) -> Figures:
    return {"education": _of_slopes(table)["education"]}


# What is analysed in each population, and which of those figures `estimate` has a name for.
_EARNINGS = {"mean": "earnings", "share": "earnings>25.1", "quantile": "earnings:0.25"}
ANALYSES: dict[str, tuple[Callable[[pd.DataFrame], Figures], dict[str, Any]]] = {
    "workers": (_of_workers, _EARNINGS),
    "wilms": (_of_wilms, {"share": "histol=bad"}),
    "fused": (_of_fused, {}),
    "noise": (lambda table: {"mean": _mean(table["earnings"])}, {"mean": "earnings"}),
}


def _by_rubin(each: list[tuple[float, float]]) -> list[float]:
    values, variances = np.transpose(each)
    between = (1 + 1 / len(values)) * values.var(ddof=1)
    total = variances.mean() + between
    freedom = (len(values) - 1) * (total / between) ** 2
    return [values.mean(), *stats.t.interval(0.95, freedom, values.mean(), np.sqrt(total))]


def _peer_widths(sample: Sample, values: pd.Series, seed: int) -> Result:
    """Of PPI++ on the better cross-fitted predictions, and of the pairs' own interval."""
    paired = values.notna().to_numpy()
    x, rest = as_numbers(sample.table.loc[paired, sample.x], sample.table.loc[~paired, sample.x])
    y, tries = values[paired].to_numpy(float), []
    forest = RandomForestRegressor(100, min_samples_leaf=3, max_features=0.5, random_state=seed)
    for regressor in (RidgeCV(np.geomspace(0.01, 1e4, 13)), forest):
        own, others = np.empty(len(y)), np.zeros(len(rest))
        for kept, held in KFold(5, shuffle=True, random_state=seed).split(x):
            regressor.fit(x[kept], y[kept])
            own[held], others = regressor.predict(x[held]), others + regressor.predict(rest) / 5
        tries.append((np.square(own - y).mean(), own, others))
    low, high = ppi_mean_ci(y, *min(tries, key=lambda each: each[0])[1:], alpha=0.05)
    alone = 2 * stats.t.ppf(0.975, len(y) - 1) * stats.sem(y)
    return {"ppi": np.ravel(high - low)[0], "alone": alone}


def survey(case: str, sample: Sample, model: Model, seed: int) -> Result:
    """For each figure: the truth, and each method's estimate, low and high."""
    analysis, named = ANALYSES[case.split(",")[0]]
    truth = {name: value for name, (value, _) in analysis(sample.population).items()}
    tables = [analysis(e) for _, e in model.impute(sample.table, IMPUTATIONS, seed).groupby("draw")]
    others = [name for name in truth if name not in named]
    answers = [model.estimate(sample.table, **named, seed=seed)] if named else []
    if others:

        def statistic(table: pd.DataFrame) -> dict[str, float]:
            figures = (_of_slopes if "workers" in case else analysis)(table)
            return {name: figures[name][0] for name in others}

        answers.append(model.estimate(sample.table, statistic=statistic, seed=seed))
    estimates = pd.concat(answers)[["estimate", "low", "high"]].to_numpy().tolist()
    result: Result = {
        "truth": truth,
        "impute": {name: _by_rubin([each[name] for each in tables]) for name in truth},
        "estimate": dict(zip([*named, *others], estimates, strict=True)),
    }
    if "random" in case:
        y = sample.table[sample.y[0]]
        values = (y == "bad").astype(float).where(y.notna()) if "wilms" in case else y
        result |= _peer_widths(sample, values, seed) | {"ours": estimates[0][2] - estimates[0][1]}
    return result


def field(sample: Sample, model: Model, seed: int) -> Result:
    """Of the mean of y's first column."""
    name = sample.y[0]
    [[low, high]] = model.estimate(sample.table, mean=name, seed=seed)[["low", "high"]].to_numpy()
    covered = float(low <= sample.population[name].mean() <= high)
    return _peer_widths(sample, sample.table[name], seed) | {"ours": high - low, "covered": covered}


def log(later: pd.DataFrame, model: Model, seed: int) -> Result:
    """The cover of 90% intervals, for the hours and for each day's mean of them."""
    y, x = model.y_columns, later.drop(columns=model.y_columns)
    low, high = model.conditional(x).quantiles([0.05, 0.95]).swapaxes(0, 1)
    days = model.estimate(x, mean=y, every="1d", level=0.9, seed=seed)
    truth = later.groupby(pd.to_datetime(later["time"]).dt.date)[y].mean().to_numpy().ravel()
    return {
        "hourly": float(((low <= later[y]) & (later[y] <= high)).mean(axis=None)),
        "daily": float(((days["low"] <= truth) & (truth <= days["high"])).mean()),
    }


def drawn(case: str, data: Path, seed: int) -> Sample:
    rng = np.random.default_rng(seed)
    if case in HOURLY:
        train, test = (pd.read_csv(data / f"over_time/{case}/{e}.csv") for e in ("train", "test"))
        return Sample(test, train, *(list(train.filter(regex=f"^{side}_")) for side in "xy"))
    if case == "generated log":
        return populations.generated_log(rng)
    return SURVEYS[case](data, rng) if case in SURVEYS else populations.field_table(case, data, rng)


def scored(case: str, sample: Sample, model: Model, seed: int) -> Result:
    if case in SURVEYS:
        return survey(case, sample, model, seed)
    if case in HOURLY:
        return log(sample.population, model, seed)
    if case == "generated log":
        return log(sample.population[populations.PAIRED_HOURS :], model, seed)
    return field(sample, model, seed)


def _kept(data: Path, results: Path, case: str, seed: int) -> Result:
    path = results / case / f"{seed}.json"
    if not path.exists():
        sample = drawn(case, data, seed)
        tables = sample.table, *sample.others
        model = fewpair.fit(*tables, x=sample.x, y=sample.y, seed=seed, progress=False)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(scored(case, sample, model, seed)))
    return json.loads(path.read_text())


def _cover_lines(case: str, results: list[Result]) -> Iterator[list[str]]:
    for name, truth in results[0]["truth"].items():
        line = [case, name]
        for method in ("impute", "estimate"):
            value, low, high = np.transpose([each[method][name] for each in results])
            bias = (value.mean() - truth) / value.std(ddof=1)
            line += [f"{np.mean((low <= truth) & (truth <= high)):.0%}", f"{bias:+.2f}"]
        yield line


def _ratio(results: list[Result], peer: str) -> float:
    return statistics.geometric_mean(each["ours"] / each[peer] for each in results if each[peer])


def show(found: dict[str, list[Result]]) -> None:
    surveys = [
        line for case in SURVEYS if case in found for line in _cover_lines(case, found[case])
    ]
    print_table(["Case", "Figure", "`impute` covers", "Bias", "`estimate` covers", "Bias"], surveys)
    widths = {case: each for case, each in found.items() if "ours" in each[0]}
    ratios = {case: [_ratio(e, "ppi"), _ratio(e, "alone")] for case, e in widths.items()}
    ratios["Geometric mean"] = stats.gmean(list(ratios.values())).tolist()
    lines = [[case, *(f"{each:.2f}" for each in own)] for case, own in ratios.items()]
    print_table(["Width of the mean's interval", "Over PPI++", "Over the pairs' own"], lines)
    covered = [each["covered"] for own in widths.values() for each in own if "covered" in each]
    print(f"On the field tables it covers {np.mean(covered):.0%}\n")
    lines = [
        [case, *(f"{np.mean([each[key] for each in own]):.0%}" for key in ("hourly", "daily"))]
        for case, own in found.items()
        if "daily" in own[0]
    ]
    print_table(["Log", "90% cover of hours", "Of daily means"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--samples", type=int, default=100)
    given = parser.parse_args()
    counts = dict.fromkeys([*SURVEYS, "generated log"], given.samples)
    counts |= dict.fromkeys(populations.field_names(given.data), FIELD_SAMPLES) | dict.fromkeys(
        HOURLY, 3
    )
    # A pool's workers fit in one process each.
    with get_context("spawn").Pool() as pool:
        kept = partial(_kept, given.data, given.results)
        show({case: pool.map(partial(kept, case), range(n), 1) for case, n in counts.items()})


if __name__ == "__main__":
    main()
