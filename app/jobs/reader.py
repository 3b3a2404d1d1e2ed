"""Reads users' files for the server, in a process where a huge or broken one can do no harm."""

import sys
import threading
from pathlib import Path

from pydantic import BaseModel

from app.children import child, receive
from app.jobs.task import Task
from app.store.datasets import DatasetColumn, Survey
from app.store.jobs import Fault
from model.errors import InputError, TooLargeError
from training.tables import open_table

_SECONDS = 900
_running = threading.Semaphore(2)


class _Question(BaseModel):
    upload: tuple[Path, str] | None = None
    task: Task | None = None


class _Answer(BaseModel):
    survey: Survey | None = None
    fault: Fault | None = None
    too_large: bool = False


def survey(path: Path, name: str) -> Survey:
    found = _ask(_Question(upload=(path, name))).survey
    assert found is not None
    return found


def rehearse(task: Task) -> None:
    """Raise what reading the job's data would raise."""
    _ask(_Question(task=task))


def _ask(question: _Question) -> _Answer:
    with _running, child(__name__, question.model_dump_json()) as process:
        assert process.stdout is not None
        deadline = threading.Timer(_SECONDS, process.kill)
        deadline.daemon = True
        deadline.start()
        reply = process.stdout.read()
        deadline.cancel()
        if process.wait() != 0:
            raise InputError("the file is damaged, or takes too much memory or time to read")
    answer = _Answer.model_validate_json(reply)
    if fault := answer.fault:
        kind = TooLargeError if answer.too_large else InputError
        raise kind(fault.error, field=fault.field, row=fault.row, column=fault.column)
    return answer


def _answer(question: _Question) -> _Answer:
    if question.task:
        question.task.read()
    if not question.upload:
        return _Answer()
    table = open_table(question.upload[0], name=question.upload[1])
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
        notes=table.notes,
    )
    return _Answer(survey=found)


if __name__ == "__main__":
    try:
        result = _answer(_Question.model_validate_json(receive()))
    except InputError as error:
        result = _Answer(fault=Fault.of(error), too_large=isinstance(error, TooLargeError))
    sys.stdout.buffer.write(result.model_dump_json().encode())
