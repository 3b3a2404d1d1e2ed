"""What each mechanism of the default fit adds to the saved model. Prints Markdown.

A row is the whole fit without one mechanism, against the whole fit, on each folder's test.csv. A
table's far rows are the tenth of those whose x lies farthest from the pairs' mean. Where the pairs
are a time series, the test rows are later rows.
"""

import argparse
import json
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import fewpair
from benchmarks.trials import DRAWS, as_numbers, energy, print_table
from fewpair.model.file.manifest import PLAIN
from fewpair.training import fit
from fewpair.training.distil import distil, imitation
from fewpair.training.mixture import configurations, member
from fewpair.training.regression import blend, mean
from fewpair.training.regression.choice import TRANSPORT
from fewpair.training.scale import scale
from fewpair.training.scale.posterior import Posterior

WHOLE = "whole"
_TEST_ROWS, _FAR_SHARE = 1000, 0.1
Patch = AbstractContextManager[Any]


def _changed(owner: Any, name: str, change: Callable[[Any], Any]) -> Patch:
    """The function's result goes through `change`."""
    original = getattr(owner, name)
    return patch.object(owner, name, lambda *given, **named: change(original(*given, **named)))


def _no_regressor(*names: str) -> Patch:
    return _changed(
        mean, "regressors_for", lambda found: {k: found[k] for k in found if k not in names}
    )


def _no_member(*names: str) -> Patch:
    kept = tuple(each for each in configurations._DEFAULT if each.name not in names)
    return patch.object(configurations, "_DEFAULT", kept)


def _even(noise: Any) -> Any:
    return replace(noise, weights=0 * noise.weights, bias=0 * noise.bias)


def _unwidened(found: scale.Scale) -> scale.Scale:
    return replace(found, ignorance=np.full_like(found.ignorance, 1e-9))


def _never_fading(spec: Any) -> Any:
    return spec.model_copy(update={"fade_start": 1e29, "fade_end": 1e30})


# Where several mechanisms stand in for one another, a row leaves them out together.
WITHOUT: dict[str, Callable[[], Patch]] = {
    WHOLE: nullcontext,
    "forest": partial(_no_regressor, "forest"),
    "processes": partial(_no_regressor, "process", "raw process"),
    "network": partial(_no_regressor, "network"),
    "raw scale": partial(_no_regressor, "raw ridge", "raw process"),
    "transport": partial(_no_regressor, *TRANSPORT),
    "matching": lambda: _changed(
        mean, "moment_matching", lambda both: (1 + 0 * both[0], 0 * both[1])
    ),
    "hedged weights": lambda: patch.object(
        mean, "hedged_weights", partial(blend.blend_weights, effective_share=1)
    ),
    "noise(x)": lambda: _changed(scale, "fit_noise", _even),
    "widening": lambda: _changed(fit, "fit_scale", _unwidened),
    "drift": lambda: patch.object(scale, "_DRIFT", 1.0),
    "fade": lambda: _changed(Posterior, "spec", _never_fading),
    "Student t": lambda: _changed(member, "spreads_of", lambda _: PLAIN),
    "pairs": partial(_no_member, "pairs"),
    "pairs-modes and modes": partial(_no_member, "pairs-modes", "modes"),
    "shape and inverse-ot": partial(_no_member, "shape", "inverse-ot"),
    "float64 mean": lambda: patch.object(imitation, "_PRECISE_SIZES", ()),
    "larger student": lambda: patch.object(distil, "_CLOSE", np.inf),
}
# These change nothing but in a time series, or nothing in one.
_ONLY_IN_TIME = {"hedged weights", "drift"}
_NOT_IN_TIME = {"transport", "matching"}


def scores(folder: Path, without: str, seed: int) -> dict[str, float]:
    train, test = (pd.read_csv(folder / f"{name}.csv") for name in ("train", "test"))
    test = test.sample(min(len(test), _TEST_ROWS), random_state=0)
    with WITHOUT[without]():
        model = fewpair.fit(train, x="x_*", y="y_*", seed=seed, progress=False)
    given, y = model.conditional(test), test[model.y_columns].to_numpy(float)
    draws = given.sample(DRAWS, 0)
    _, x = as_numbers(train.dropna()[model.x_columns], test[model.x_columns])
    far = np.argsort(-np.linalg.norm(x, axis=1))[: int(_FAR_SHARE * len(x))]
    low, high = np.quantile(draws, [0.05, 0.95], axis=1, method="weibull")
    return {
        "energy": np.log(energy(draws, y)),
        "far": np.log(energy(draws[far], y[far])),
        "nll": -given.log_prob(y).mean() / y.shape[1],
        "cover": ((y >= low) & (y <= high)).mean(),
        "later": model.report["in_a_row"],
    }


def _kept(results: Path, case: tuple[Path, str, int]) -> dict[str, Any]:
    folder, without, seed = case
    path = results / f"{folder.parent.name}-{folder.name}-{without}-{seed}.json"
    if not path.exists():
        path.write_text(json.dumps(scores(*case)))
    return {"table": folder, "without": without, "seed": seed} | json.loads(path.read_text())


def _row(name: str, changes: pd.DataFrame) -> list[str]:
    """`changes` has each table's mean over the seeds."""
    usual, later = changes[~changes.later], changes[changes.later]
    logs = usual.energy.mean(), changes.energy.max(), usual.far.mean(), later.energy.mean()
    ratios = ["–" if np.isnan(each) else f"{np.exp(each):.3f}" for each in logs]
    return [name, *ratios, f"{changes.nll.mean():+.3f}", f"{changes.cover.mean():+.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="where each fit's scores are kept and reused")
    parser.add_argument("tables", type=Path, nargs="+", help="folders with train.csv and test.csv")
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    given.results.mkdir(parents=True, exist_ok=True)
    kept, seeds = partial(_kept, given.results), range(given.seeds)
    # A fit on each core, each in one process, so that a patch holds for all of it.
    with get_context("fork").Pool() as pool:
        whole = pd.DataFrame(pool.map(kept, product(given.tables, [WHOLE], seeds), 1))
        is_later = whole.groupby("table").later.any()
        cases = [
            (table, name, seed)
            for seed, table, name in product(seeds, given.tables, list(WITHOUT)[1:])
            if name not in (_NOT_IN_TIME if is_later[table] else _ONLY_IN_TIME)
        ]
        fits = pd.DataFrame(pool.map(kept, cases, 1))
    figures, rows = ["energy", "far", "nll", "cover"], []
    for name, own in fits.groupby("without", sort=False):
        changes = own.groupby("table")[figures].mean() - whole.groupby("table")[figures].mean()
        rows.append(_row(str(name), changes.assign(later=is_later).dropna()))
    header = ["Without", "Energy", "At worst", "Far rows", "Later rows", "NLL a column", "Cover"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
