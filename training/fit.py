"""Data in, model and report out. The command, the job and `fewpair.fit` all call this.

torch takes seconds to load, so it is imported only once the regressions are under way.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING, cast

import numpy as np
from threadpoolctl import threadpool_limits

from fewpair.model.arrays import Floats
from fewpair.model.cells.numerals import any_number
from fewpair.model.columns import AnyColumn
from fewpair.model.file.archive import Archive, array_bytes
from fewpair.model.file.manifest import Manifest
from fewpair.model.file.network import Device
from fewpair.model.inputs.x_reader import reduction_entries
from fewpair.model.model import FACTORS, SCATTER, Model
from fewpair.training.data.limits import WIDE, image_shape
from fewpair.training.data.options import Options
from fewpair.training.data.rows import Data
from fewpair.training.distil.rows import lesson_rows
from fewpair.training.export.solution import HeldOut, Solution
from fewpair.training.mixture.completion import completed
from fewpair.training.mixture.settings import settings_for
from fewpair.training.preprocess.outliers import without_outliers
from fewpair.training.preprocess.problem import Problem, prepare
from fewpair.training.preprocess.repeats import without_copies
from fewpair.training.preprocess.rough import numbers_of, rough_features
from fewpair.training.preprocess.wide_x import Reduced, reduce_x
from fewpair.training.preprocess.wide_y import follows_x, narrowed
from fewpair.training.regression.choice import FLEXIBLE, fit_starts
from fewpair.training.report.advice import BLOCK, advise
from fewpair.training.report.contents import Report
from fewpair.training.report.findings import build_report
from fewpair.training.report.grid import Grid, sample_grid
from fewpair.training.runtime.device import choose_device
from fewpair.training.runtime.monitor import Monitor, Progress
from fewpair.training.runtime.stages import Stage

if TYPE_CHECKING:
    import torch

_PREPARING_SHARE, _REGRESSIONS_SHARE = 0.03, 0.25


@dataclass(frozen=True)
class Fit:
    model: Model
    report: Report
    problem: Problem
    held_out: HeldOut | None
    device: str
    grid: Grid | None = None  # where y is an image


@contextmanager
def _torch_on(device: Device) -> Iterator["torch.device"]:
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield choose_device(device)
    finally:
        torch.set_num_threads(threads)


def fit(data: Data, options: Options, monitor: Monitor | None = None) -> Fit:
    """The same data and options give the same model on the same kind of machine."""
    monitor = monitor or Monitor()
    if options.device == "cuda":
        choose_device("cuda")
    monitor.progress(Progress("preparing", 0.0))
    methods = {"default": _stacked, "quick": _stacked, "published": _published}
    method = _neural if options.method == "neural" else methods[options.preset]
    # The arrays are small: more threads only spin, and make the result depend on their number.
    with threadpool_limits(1):
        data, problem, solution, report = method(data, options, monitor)
        monitor.progress(Progress("exporting", 1.0))
        with _torch_on(options.device) as device:
            return _finish(data, problem, solution, report, options, device.type)


def _finish(
    data: Data, problem: Problem, solution: Solution, report: Report, options: Options, device: str
) -> Fit:
    report = report.model_copy(update={"warnings": [*solution.warnings, *report.warnings]})
    x_columns, reduction = cast(list[AnyColumn], problem.x.columns), None
    if solution.reduced:
        x_columns, reduction = solution.reduced.described(x_columns)
    manifest = Manifest(
        x_columns=x_columns,
        reduction=reduction,
        y_columns=problem.y.columns,
        x_shape=image_shape(data.x.tables, [each.name for each in x_columns]),
        y_shape=image_shape(data.y.tables, data.y.names),
        missing=[each if (n := any_number(each)) is None else n for each in options.missing],
        relations=list(problem.y.relations),
        familiar=problem.encoder.familiar,
        kernel=solution.advice.kernel if solution.advice else None,
        distribution=solution.distribution,
        options=options.model_dump(mode="json") | {"device": device},
        report=report.model_dump(mode="json"),
    )
    arrays = {FACTORS: problem.encoder.factors, SCATTER: problem.encoder.scatter}
    entries = {name: array_bytes(each) for name, each in arrays.items()} | solution.entries
    entries |= problem.encoder.reach.entries() if problem.encoder.reach else {}
    entries |= reduction_entries(solution.reduced.reduction) if solution.reduced else {}
    model = Model(Archive(entries, manifest), "cpu")
    solution.verify(model)
    grid = sample_grid(data, manifest, solution.held_out)
    return Fit(model, report, problem, solution.held_out, device, grid)


_Solved = tuple[Data, Problem, Solution, Report]


def _stacked(data: Data, options: Options, monitor: Monitor) -> _Solved:
    rng = np.random.default_rng(options.seed)
    data, reduced = reduce_x(data, rng)
    data, wild = without_outliers(without_copies(data))
    x = _same_things(data, reduced)
    whole = problem = prepare(data, rng, plain_y=x is not None)
    if narrow := whole.y.width > WIDE and narrowed(whole, x, rng):
        problem = narrow.problem
    flexible = FLEXIBLE if options.preset == "default" else ()
    stage = Stage(monitor, "regressions", _PREPARING_SHARE, _REGRESSIONS_SHARE)
    stage.report(0.0)
    rows = lesson_rows(problem, options.seed)
    starts = fit_starts(
        problem, rows, flexible, options.seed, stage, lambda: import_module("torch")
    )
    problem = completed(problem, starts.blend.held_out, starts.chances.held_out, options.seed)
    from fewpair.training.mixture.default import School, fit_default

    with _torch_on(options.device) as device:
        school = School(problem, starts, options, device)
        solution = fit_default(school, settings_for(options), monitor, _REGRESSIONS_SHARE)
    advice = advise(problem, starts.blend.precisions, len(data.x.scales))
    if narrow and x is not None:
        # Only the correction was shuffled, and not the block that it is added to.
        others = [each for each in advice.importance if each.column != BLOCK]
        advice = replace(advice, importance=others)
    solution = replace(solution, advice=advice)
    if narrow:
        problem, solution = narrow.whole, narrow.widened(solution)
    return (
        data,
        problem,
        replace(solution, reduced=reduced),
        build_report(data, problem, solution, wild),
    )


def _same_things(data: Data, reduced: Reduced | None) -> Floats | None:
    """The pairs' block of x, if their y is best had as that plus a correction."""
    if reduced is None or data.x.block is None:
        return None
    x, y = reduced.reduction.filled(data.x.block[: data.pairs]), numbers_of(data.y, data.pairs)
    return x if follows_x(rough_features(data.x, data.pairs), x, y) else None


def _published(data: Data, options: Options, monitor: Monitor) -> _Solved:
    from fewpair.training.mixture.published import fit_published

    problem = prepare(data, np.random.default_rng(options.seed), plain=True)
    if np.isnan(problem.observed).any():
        rows, stage = problem.features.astype(float), Stage(monitor, "regressions", 0.0, 0.0)
        starts = fit_starts(problem, rows, (), options.seed, stage)
        problem = completed(problem, starts.blend.held_out, starts.chances.held_out, options.seed)
    with _torch_on(options.device) as device:
        solution = fit_published(problem, options, device, monitor)
    return data, problem, solution, build_report(data, problem, solution, [])


def _neural(data: Data, options: Options, monitor: Monitor) -> _Solved:
    from fewpair.training.neural.images import prepare_images
    from fewpair.training.neural.solve import fit_neural

    with _torch_on(options.device) as device:
        prepared = prepare_images(data, np.random.default_rng(options.seed))
        solution = fit_neural(prepared, options, device, monitor)
    return prepared.data, prepared.problem, solution, prepared.report(solution)
