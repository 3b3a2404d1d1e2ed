"""What the accuracy benchmarks share: a split, its scores, and a cache of one result a file."""

import argparse
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from threadpoolctl import threadpool_limits

from fewpair.model.arrays import Floats
from fewpair.model.errors import InputError

DRAWS = 200
FEWPAIR = ("default", "pairs alone")
Result = dict[str, Any]


@dataclass(frozen=True)
class Training:
    """All that a method sees before it is scored."""

    x: Floats
    y: Floats
    unpaired_x: Floats
    unpaired_y: Floats
    seed: int = 0


@dataclass(frozen=True)
class Split:
    training: Training
    test_x: Floats
    test_y: Floats


@dataclass(frozen=True)
class Fitted:
    sample: Callable[[Floats, int, np.random.Generator], Floats]  # [row, draw, y]
    log_prob: Callable[[Floats, Floats], Floats] | None = None
    draws: int = DRAWS  # a test row; fewer where they are dear, which biases no score


Method = Callable[[Training], Fitted]


class UnavailableError(Exception):
    """A method can't run here, though it might elsewhere."""


def read_split(folder: Path) -> Split:
    """Every method gets a column of labels as indicators."""
    train, test = (pd.read_csv(folder / name) for name in ("train.csv", "test.csv"))
    for name in train.select_dtypes(exclude="number"):
        labels = train[name].dropna().unique()
        for rows in (train, test):
            cells = rows.pop(name)
            for label in labels:
                rows[f"{name}={label}"] = (cells == label).astype(float).where(cells.notna())
    names = [list(train.filter(regex=f"^{side}_")) for side in "xy"]
    x, y = (train[side].to_numpy(float) for side in names)
    has_x, has_y = (~np.isnan(side).any(axis=1) for side in (x, y))
    paired = has_x & has_y
    training = Training(x[paired], y[paired], x[has_x & ~paired], y[has_y & ~paired])
    return Split(training, *(test[side].to_numpy(float) for side in names))


def as_numbers(own: pd.DataFrame, asked: pd.DataFrame) -> tuple[Floats, Floats]:
    """For peers: numbers standardised as in `own`, gaps at the mean, and labels as indicators."""
    both = pd.get_dummies(pd.concat([own, asked]), dtype=float)
    numbers = both.columns.isin(own.columns)
    first = both[: len(own)]
    scaled = (both - first.mean()) / first.std().where(numbers & (first.std() > 0), 1.0)
    return scaled.fillna(0).to_numpy()[: len(own)], scaled.fillna(0).to_numpy()[len(own) :]


def energy(draws: Floats, y: Floats) -> float:
    """E|Y − y| − ½ E|Y − Y'|, with each column divided by its deviation in y."""
    errors = (draws - y[:, None]) / np.where(y.std(axis=0) > 0, y.std(axis=0), 1.0)
    errors = np.random.default_rng(0).permutation(errors, axis=1)
    spread = np.linalg.norm(errors - np.roll(errors, 1, axis=1), axis=2).mean()
    return float(np.linalg.norm(errors, axis=2).mean() - spread / 2)


def cpu_seconds() -> float:
    """Of this process and its children, in which a fit may do most of its work."""
    own = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in (own, *own.children()))


def trial(
    method: Method, split: Split, more: Callable[[Fitted], Result] = lambda fitted: {}
) -> Result:
    """Fit with one thread a process, and score on the test pairs."""
    with threadpool_limits(1):
        start = cpu_seconds()
        try:
            fitted = method(split.training)
        except (
            InputError,
            np.linalg.LinAlgError,
        ) as error:  # the published loss and NGBoost may fail
            print(f"no result: {error}", file=sys.stderr)
            return {"error": str(error)}
        seconds = cpu_seconds() - start
        x, y = split.test_x, split.test_y
        draws = fitted.sample(x, fitted.draws, np.random.default_rng(0))
        low, high = np.quantile(draws, [0.05, 0.95], axis=1, method="weibull")
        return {
            "nll": -float(fitted.log_prob(x, y).mean()) if fitted.log_prob else None,
            "energy": energy(draws, y),
            "coverage90": float(((y >= low) & (y <= high)).mean()),
            "seconds": seconds,
            "scoring_seconds": cpu_seconds() - start - seconds,
        } | more(fitted)


@dataclass(frozen=True)
class Run:
    """A benchmark's command line, and its cache."""

    data: Path
    results: Path
    refit: Sequence[str]
    skip: Sequence[str]
    only: Sequence[str] | None
    figures: Path
    unavailable: dict[str, str] = field(default_factory=dict)  # why, by method

    @staticmethod
    def parser(description: str | None, methods: Iterable[str]) -> argparse.ArgumentParser:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("data", type=Path, help="the folder of benchmark tables")
        parser.add_argument("results", type=Path, help="where each result is kept and reused")
        names = partial(parser.add_argument, nargs="*", choices=list(methods), metavar="METHOD")
        names("--refit", help=f"fit these again (none named: {FEWPAIR})")
        names("--skip", help="fit none of these")
        names("--only", help="fit no others (none named: just print what is kept)")
        parser.add_argument("--figures", type=Path, default=Path("docs"))
        return parser

    @classmethod
    def of(cls, given: argparse.Namespace) -> "Run":
        refit = FEWPAIR if given.refit == [] else given.refit or ()
        return cls(given.data, given.results, refit, given.skip or (), given.only, given.figures)

    def cell(self, case: str, method: str, compute: Callable[[], Result]) -> Result:
        """The kept result, or else a new one. That of a method that isn't fitted may be empty."""
        path = self.results / case / f"{method.replace(' ', '_')}.json"
        wanted = method not in self.skip and (self.only is None or method in self.only)
        due = method in self.refit or not path.exists()
        if wanted and due and method not in self.unavailable:
            print(f"fitting {method} on {case}", file=sys.stderr)
            try:
                result = compute()
            except UnavailableError as error:
                self.unavailable[method] = str(error)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(result))
        return json.loads(path.read_text()) if path.exists() else {}


def figures(values: Sequence[float | None], form: str, *, bold_least: bool = False) -> list[str]:
    least = min((value for value in values if value is not None), default=None)
    shown = ["–" if value is None else f"{value:{form}}".replace("-", "−") for value in values]
    return [
        f"**{text}**" if bold_least and value is not None and value == least else text
        for text, value in zip(shown, values, strict=True)
    ]


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        print("| " + " | ".join(row) + " |")
    print()
