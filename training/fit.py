"""Data in, model and report out. The command, the job and `fewpair.fit` all call this."""

from dataclasses import dataclass

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from fewpair.model.cells.numerals import any_number
from fewpair.model.errors import InputError
from fewpair.model.file.archive import Archive, array_bytes
from fewpair.model.file.manifest import Manifest
from fewpair.model.file.network import Device
from fewpair.model.model import FACTORS, SCATTER, Model
from fewpair.training.data import Data
from fewpair.training.export import HeldOut, Solution
from fewpair.training.limits import image_shape
from fewpair.training.mixture.published import fit_published
from fewpair.training.mixture.stacked import fit_stacked
from fewpair.training.monitor import Monitor, Progress
from fewpair.training.neural.images import prepare_images
from fewpair.training.neural.solve import fit_neural
from fewpair.training.options import Options
from fewpair.training.prepare.outliers import set_aside_wild
from fewpair.training.prepare.problem import Problem, prepare
from fewpair.training.prepare.repeats import without_copies
from fewpair.training.report.contents import Report
from fewpair.training.report.findings import build_report
from fewpair.training.report.grid import Grid, sample_grid


@dataclass(frozen=True)
class Fit:
    model: Model
    report: Report
    problem: Problem
    held_out: HeldOut | None
    device: str
    grid: Grid | None = None  # where y is an image


def choose_device(device: Device) -> torch.device:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("CUDA was asked for, but torch finds no GPU; use cpu", field="device")
    return torch.device("cuda" if device != "cpu" and torch.cuda.is_available() else "cpu")


def fit(data: Data, options: Options, monitor: Monitor | None = None) -> Fit:
    """The same data and options give the same model on the same kind of machine."""
    monitor = monitor or Monitor()
    device = choose_device(options.device)
    threads = torch.get_num_threads()
    # The arrays are small: more threads only spin, and make the result depend on their number.
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            return _fit(data, options, device, monitor)
    finally:
        torch.set_num_threads(threads)


def _fit(data: Data, options: Options, device: torch.device, monitor: Monitor) -> Fit:
    monitor.progress(Progress("preparing", 0.0))
    method = _neural if options.method == "neural" else _mixture
    data, problem, solution, report = method(data, options, device, monitor)
    monitor.progress(Progress("exporting", 1.0))
    report = report.model_copy(update={"warnings": [*solution.warnings, *report.warnings]})
    manifest = Manifest(
        x_columns=problem.x.columns,
        y_columns=problem.y.columns,
        x_shape=image_shape(data.x.tables, data.x.names),
        y_shape=image_shape(data.y.tables, data.y.names),
        missing=[each if (n := any_number(each)) is None else n for each in options.missing],
        shares=list(problem.y.shares),
        familiar=problem.encoder.familiar,
        distribution=solution.distribution,
        options=options.model_dump(mode="json") | {"device": device.type},
        report=report.model_dump(mode="json"),
    )
    arrays = {FACTORS: problem.encoder.factors, SCATTER: problem.encoder.scatter}
    entries = {name: array_bytes(each) for name, each in arrays.items()} | solution.entries
    entries |= problem.encoder.reach.entries() if problem.encoder.reach else {}
    model = Model(Archive(entries, manifest), "cpu")
    solution.verify(model)
    grid = sample_grid(data, manifest, solution.held_out)
    return Fit(model, report, problem, solution.held_out, device.type, grid)


def _mixture(
    data: Data, options: Options, device: torch.device, monitor: Monitor
) -> tuple[Data, Problem, Solution, Report]:
    published = options.preset == "published"
    data, wild = (data, []) if published else set_aside_wild(without_copies(data))
    problem = prepare(data, np.random.default_rng(options.seed), plain=published)
    solution = (fit_published if published else fit_stacked)(problem, options, device, monitor)
    return data, problem, solution, build_report(data, problem, solution, wild)


def _neural(
    data: Data, options: Options, device: torch.device, monitor: Monitor
) -> tuple[Data, Problem, Solution, Report]:
    prepared = prepare_images(data, np.random.default_rng(options.seed))
    solution = fit_neural(prepared, options, device, monitor)
    return prepared.data, prepared.problem, solution, prepared.report(solution)
