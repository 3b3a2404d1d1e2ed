"""What each setting, regression and calibration step adds to the stack. Prints Markdown.

A row is the stack without that part, against the whole stack, on each folder's test.csv.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.trials import DRAWS, energy, print_table
from fewpair.model.cells import RowReader
from fewpair.model.mixture.mixture import Mixture, Stretch
from fewpair.training.data.options import Options
from fewpair.training.data.request import Request
from fewpair.training.distil.rows import lesson_rows
from fewpair.training.mixture.completion import completed
from fewpair.training.mixture.default import School
from fewpair.training.mixture.settings import settings_for
from fewpair.training.mixture.stacking import STEPS, Stack, ranges_of, stack
from fewpair.training.preprocess.outliers import without_outliers
from fewpair.training.preprocess.problem import prepare
from fewpair.training.preprocess.repeats import without_copies
from fewpair.training.regression.choice import FLEXIBLE, blended, fit_starts
from fewpair.training.runtime.monitor import Monitor
from fewpair.training.runtime.stages import Stage
from fewpair.training.tables import open_table

WHOLE = "whole"
_TEST_ROWS = 500


def variants(folder: Path) -> Iterator[tuple[str, list[float]]]:
    """Each part's name, with the energy, NLL for a column and coverage without it."""
    options, stage = Options(), Stage(Monitor(), "")
    request = Request(options, [folder / "train.csv"], ["x_*"], ["y_*"])
    data, _ = without_outliers(without_copies(request.read(lambda path, _: open_table(path))))
    problem = prepare(data, np.random.default_rng(0))
    test = pd.read_csv(folder / "test.csv")
    test = test.sample(min(len(test), _TEST_ROWS), random_state=0)
    given = problem.encoder(RowReader(problem.x.columns, "x")(test)).given
    y = test[data.y.names].to_numpy(float)
    # The regressions are only asked about the test rows' x.
    rows = np.r_[lesson_rows(problem, 0), given.features]
    starts = fit_starts(problem, rows, FLEXIBLE, 0, stage)
    problem = completed(problem, starts.blend.held_out, starts.chances.held_out, 0)
    school = School(problem, starts, options, torch.device("cpu"))
    asked = np.arange(len(rows) - len(y), len(rows))

    def scores(stacked: Stack, own: School = school) -> list[float]:
        mean = own.starts.blend.predicted[asked]
        scales = stacked.noise.scales(np.c_[given.features, mean], given.remoteness)
        stretch = Stretch(mean - scales * mean.clip(*ranges_of(problem)), scales)
        parts = stacked.at(own.starts, asked, problem).parts
        mixture = Mixture(tuple(replace(part, stretch=stretch) for part in parts))
        draws = problem.y.decode(mixture.sample(DRAWS, np.random.default_rng(0)))
        low, high = np.quantile(draws, [0.05, 0.95], axis=1, method="weibull")
        nll = -mixture.log_prob(problem.y.encode(y)).mean() / y.shape[1]
        return [energy(draws, y), nll, ((y >= low) & (y <= high)).mean()]

    candidates = [school.candidate(setting, stage) for setting in settings_for(options)]
    yield WHOLE, scores(stack(candidates, school.guess, problem))
    for left_out in candidates:
        rest = [each for each in candidates if each is not left_out]
        yield f"setting: {left_out.name}", scores(stack(rest, school.guess, problem))
    for step in STEPS:
        yield f"step: {step}", scores(stack(candidates, school.guess, problem, STEPS - {step}))
    for name in starts.curves:
        curves = {key: each for key, each in starts.curves.items() if key != name}
        other = replace(
            school, starts=blended(problem, rows, starts.view, starts.lines, curves, starts.chances)
        )
        again = [
            other.candidate(each.setting, stage) if each.setting.start == "blend" else each
            for each in candidates
        ]
        yield f"regression: {name}", scores(stack(again, other.guess, problem), other)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="where each table's scores are kept and reused")
    parser.add_argument("tables", type=Path, nargs="+", help="folders with train.csv and test.csv")
    arguments = parser.parse_args()
    arguments.results.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    tables = []
    for folder in arguments.tables:
        kept = arguments.results / f"{folder.parent.name}-{folder.name}.json"
        if not kept.exists():
            print(f"fitting {folder}", file=sys.stderr)
            kept.write_text(json.dumps(dict(variants(folder))))
        tables.append(json.loads(kept.read_text()))
    lines = []
    for name in sorted({name for table in tables for name in table} - {WHOLE}):
        without, whole = (np.array([t[key] for t in tables if name in t]) for key in (name, WHOLE))
        ratios, lost = without[:, 0] / whole[:, 0], without[:, 1] - whole[:, 1]
        cover = (without[:, 2] - whole[:, 2]).mean()
        figures = np.exp(np.log(ratios).mean()), ratios.max(), lost.mean(), lost.max(), cover
        forms = ".3f", ".3f", "+.3f", "+.3f", "+.1%"
        lines.append([name, *map(format, figures, forms)])
    print_table(["Without", "Energy", "At worst", "NLL a column", "At worst", "Cover"], lines)


if __name__ == "__main__":
    main()
