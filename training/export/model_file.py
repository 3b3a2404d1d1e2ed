"""Puts a method's entries and the problem's columns together as a model."""

from typing import Any, cast

from fewpair.model.cells.numerals import any_number
from fewpair.model.columns import AnyColumn
from fewpair.model.file.archive import Archive, array_bytes
from fewpair.model.file.manifest import Manifest, MixtureSpec, NeuralSpec, PosteriorSpec
from fewpair.model.inputs.posterior import POSTERIOR
from fewpair.model.inputs.x_reader import reduction_entries
from fewpair.model.model import FACTORS, SCATTER, Model
from fewpair.training.data.limits import image_shape
from fewpair.training.preprocess.problem import Problem
from fewpair.training.runtime.device import choose_device


def assemble(
    problem: Problem,
    distribution: MixtureSpec | NeuralSpec,
    entries: dict[str, bytes],
    posterior: PosteriorSpec,
    posterior_network: bytes,
) -> Model:
    data, options, y = problem.data, problem.options, problem.users_y.y
    arrays = {FACTORS: problem.encoder.factors, SCATTER: problem.encoder.scatter}
    entries = {name: array_bytes(each) for name, each in arrays.items()} | entries
    entries[POSTERIOR] = posterior_network
    x_columns, reduction = cast(list[AnyColumn], problem.x.columns), None
    if reduced := problem.reduced_x:
        x_columns, reduction = reduced.described(x_columns)
        entries |= reduction_entries(reduced.reduction)
    if wide := problem.wide_y:
        trend = wide.low_rank.trend and ("block" if problem.line_on_block else "features")
        update = {"rank": problem.y.width, "from_x": problem.followed is not None, "trend": trend}
        distribution = distribution.model_copy(update=update)
        entries |= wide.low_rank.entries()
    # A table's zone may come with its path.
    used = {
        "device": choose_device(options.device).type,
        "zone": [*filter(None, [data.clock.zone])],
    }
    manifest = Manifest(
        x_columns=x_columns,
        reduction=reduction,
        y_columns=y.columns,
        x_shape=image_shape(data.x.tables, [each.name for each in x_columns]),
        y_shape=image_shape(data.y.tables, data.y.names),
        missing=[each if (n := any_number(each)) is None else n for each in options.missing],
        relations=list(y.relations),
        unit_length=y.unit_length,
        posterior=posterior,
        distribution=distribution,
        clock=data.clock,
        options=options.model_dump(mode="json") | used,
    )
    return Model(Archive(entries, manifest), "cpu")


def with_report(model: Model, report: dict[str, Any]) -> Model:
    manifest = model.manifest.model_copy(update={"report": report})
    return Model(Archive(model.archive.entries, manifest), "cpu")
