"""Estimates for a table that is read in chunks."""

from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any

from fewpair.app.tabular.answers import Run
from fewpair.model.answers.tabular import Columns
from fewpair.model.estimates.estimate import BAD_WEIGHT, Estimation, TableRows, bad_weights
from fewpair.model.estimates.question import Asked, Question
from fewpair.model.joint.draws import required
from fewpair.training.data.keys import locate


def estimates(
    run: Run, asked: Asked, progress: Callable[[float], None] = lambda _: None
) -> Columns:
    """`run` is one for imputing."""
    model, table, passes = run.model, run.table, 0
    question, joint = Question.of(asked, model.manifest), required(model.joint, "model")
    run.timed |= bool(question.every)
    grouping = {n: locate([table], n, "by")[1] for n in question.by if n not in model.y_columns}
    names = list(grouping.values())
    weight = question.weight and locate([table], question.weight, "weight")[1]
    run.progress = lambda fraction: progress((passes + fraction) / estimation.passes)

    def chunks(size: int) -> Iterator[TableRows]:
        nonlocal passes
        size, run.unfamiliar, run.unseen = min(size, run.size), 0, 0
        keys = table.chunks(names, text=names, size=size) if names else repeat([])
        weights: Iterator[Any] = table.chunks([weight], size=size) if weight else repeat([None])
        for (start, conditional, known), cells, [own] in zip(
            run.chunks(size), keys, weights, strict=False
        ):
            for row in () if own is None else bad_weights(own):
                raise table.fault(start + row, weight or "", BAD_WEIGHT, "weight")
            yield TableRows(conditional, known, dict(zip(grouping, cells, strict=True)), own)
        passes += 1

    estimation = Estimation(joint, question, table.rows, chunks, run.rng)
    return estimation.columns()
