"""Reads users' files for the server, in a process where a huge or broken one can do no harm."""

import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from fewpair.app.children import child, receive
from fewpair.app.jobs.task import Task
from fewpair.app.refusal import Refusal
from fewpair.app.store.datasets import DatasetColumn, Survey
from fewpair.model.cells.text import EMPTY_AMONG_NUMBERS
from fewpair.model.errors import InputError
from fewpair.training.tables import Table, open_table

_SECONDS = 900
SMALL_BYTES = 32 * 2**20
# Small files take seconds, so they don't wait behind large ones.
_small, _large = threading.Semaphore(2), threading.Semaphore(2)


class _Question(BaseModel):
    upload: tuple[Path, str] | None = None
    sheet: str | None = None
    missing: Sequence[str] = ()
    task: Task | None = None


class _Answer(BaseModel):
    survey: Survey | None = None
    unmatched: list[str] = []
    refusal: Refusal | None = None


def survey(path: Path, name: str, sheet: str | None = None) -> Survey:
    """`path` is in a scratch folder, which the reading may write to."""
    return marked_survey(path, name, sheet, ())[0]


def marked_survey(
    path: Path, name: str, sheet: str | None, missing: Sequence[str]
) -> tuple[Survey, list[str]]:
    """With these markers read as empty; and those of them that mark no cell."""
    with _small if path.stat().st_size <= SMALL_BYTES else _large:
        answer = _ask(_Question(upload=(path, name), sheet=sheet, missing=missing))
    assert answer.survey is not None
    return answer.survey, answer.unmatched


def rehearse(task: Task) -> None:
    """Raise what reading the job's data would raise."""
    with _small:
        _ask(_Question(task=task))


def _ask(question: _Question) -> _Answer:
    with child(__name__, question.model_dump_json()) as process:
        assert process.stdout is not None
        deadline = threading.Timer(_SECONDS, process.kill)
        deadline.daemon = True
        deadline.start()
        reply = process.stdout.read()
        deadline.cancel()
        if process.wait() < 0:
            raise InputError("the file is damaged, or takes too much memory or time to read")
    answer = _Answer.model_validate_json(reply)
    if answer.refusal:
        raise answer.refusal.error()
    return answer


def _answer(question: _Question) -> _Answer:
    if question.task:
        question.task.read()
    if not question.upload:
        return _Answer()
    path, name = question.upload
    plain = open_table(path, name=name, sheet=question.sheet, scratch=path.parent)
    table = plain.marking(question.missing) if question.missing else plain
    columns = [
        DatasetColumn(name=c.name, type=c.kind, numbers=c.numbers, texts=c.texts, empty=c.empty)
        for c in ([] if table.image_shape else table.columns)
    ]
    found = Survey(
        name=table.name,
        rows=table.rows,
        columns=columns,
        named=table.named,
        image_shape=list(table.image_shape) if table.image_shape else None,
        sheet=table.sheet,
        notes=table.notes,
    )
    unmatched = [marker for marker in question.missing if _marks_nothing(plain, marker)]
    return _Answer(survey=found, unmatched=unmatched)


def _marks_nothing(table: Table, marker: str) -> bool:
    # A word such as NA is empty already, so the counts can't tell whether it is there.
    return marker not in EMPTY_AMONG_NUMBERS and table.marking([marker]).columns == table.columns


if __name__ == "__main__":
    try:
        result = _answer(_Question.model_validate_json(receive()))
    except Exception as error:
        result = _Answer(refusal=Refusal.of(error, "reading"))
    sys.stdout.buffer.write(result.model_dump_json().encode())
