"""Reading in pieces, against one call of the parser."""

import json
import random

import pytest
from pydantic import ValidationError
from pydantic_core import from_json

from fewpair.app.http import parsing
from fewpair.app.http.schemas import LogProbRequest, SampleRequest
from fewpair.app.http.tensors import InferRequest

SCALARS = [0, -1.5e-7, 10**20, True, None, "", "a,b", '"],[{', "\\", "é\n", "long " * 20]
ROWS = [[row / 7, SCALARS[row % len(SCALARS)]] for row in range(300)]


@pytest.fixture(autouse=True)
def short_pieces(monkeypatch):
    monkeypatch.setattr(parsing, "PIECE_BYTES", 64)


def anything(rng, depth):
    kind, size = rng.random() if depth else 1, rng.randrange(5)
    if kind < 0.4:
        return [anything(rng, depth - 1) for _ in range(size)]
    if kind < 0.65:
        return {str(rng.choice(SCALARS)): anything(rng, depth - 1) for _ in range(size)}
    return rng.choice(SCALARS)


def outcome(read, text):
    try:
        return read(text)
    except ValidationError as error:
        first = error.errors()[0]
        return first["type"], first["loc"], first["msg"]
    except ValueError:
        return "refused"


def test_any_text_is_read_or_refused_as_by_the_parser():
    rng = random.Random(0)
    for _ in range(500):
        text = json.dumps(anything(rng, 7), indent=rng.choice([None, 1])).encode()
        assert parsing.loaded(text) == json.loads(text)
        for _ in range(4):
            at, slip = (
                rng.randrange(len(text)),
                rng.choice([b"", *(bytes([c]) for c in b',:"[]{}\\')]),
            )
            broken = text[:at] + slip + text[at + rng.randrange(2) :]
            assert outcome(parsing.loaded, broken) == outcome(from_json, broken), broken


@pytest.mark.parametrize(
    "body",
    [
        {"x": ROWS, "y": ROWS, "known": ROWS, "columns": ["a", "b"], "version": 2},
        {"x": ROWS[:3], "y": ROWS},
        {"x": ROWS, "y": [*ROWS, [1, [2]]]},
        {"x": [*ROWS, [float("nan"), 1]], "y": ROWS},
        {"x": [*ROWS, 3], "y": ROWS},
        {"x": ROWS, "y": ROWS, "z": ROWS},
        {"x": ROWS, "y": ROWS, "version": 1.5},
        {"x": ROWS},
        ROWS,
    ],
)
def test_a_body_gives_the_same_request_or_the_same_fault(body):
    whole = json.dumps(body).encode()
    for text in (whole, whole[:-1], b"[" * 5000):
        found = outcome(lambda text: parsing.validated(LogProbRequest, text), text)
        assert found == outcome(LogProbRequest.model_validate_json, text)


def test_a_limit_on_a_list_holds():
    tensor = {"name": "x", "datatype": "FP64", "shape": [1, 999], "data": [0.5] * 999}
    text = json.dumps({"inputs": [tensor], "outputs": [{"name": "samples"}] * 5}).encode()
    with pytest.raises(ValidationError, match="at most 4"):
        parsing.validated(InferRequest, text)


def test_no_call_takes_more_than_a_piece(monkeypatch):
    sizes, rows, validate = [], [], SampleRequest.model_validate
    monkeypatch.setattr(parsing, "from_json", lambda t: sizes.append(len(t)) or from_json(t))
    monkeypatch.setattr(
        SampleRequest, "model_validate", lambda f: rows.append(len(f["x"])) or validate(f)
    )
    x = [[row, 0.5] for row in range(1000)]
    assert parsing.validated(SampleRequest, json.dumps({"x": x}).encode()).x == x
    assert parsing.loaded(json.dumps({"inputs": [{"data": [1] * 999}]}).encode())
    assert max(sizes) <= 66 and max(rows) == 16
