"""`records` in place of `x`, and the route `cdf`."""

import numpy as np
import pytest

PATH = "/v1/models/with_category"
X = [[0.5, "b"], [None, "a"]]
RECORDS = [{"kind": "b", "id": {"a": [1]}, "size": 0.5, "y0": 9}, {"Size": None, "kind": "a"}]
Y = [[0.1, 0.2], [-1, None]]


@pytest.mark.parametrize(
    ("route", "more"),
    [
        ("sample", {"seed": 1, "known": [[1, None]] * 2}),
        ("log-prob", {"y": Y}),
        ("cdf", {"y": Y}),
        ("predict", {}),
        ("mixture", {}),
    ],
)
def test_records_are_answered_as_x_is(server, route, more):
    by_name = server.post(f"{PATH}/{route}", json={"records": RECORDS} | more)
    assert by_name == server.post(f"{PATH}/{route}", json={"x": X} | more)


@pytest.mark.parametrize(
    ("record", "column", "words"),
    [
        ('{"sise": 1, "kind": "a"}', "size", "did you mean 'sise'"),
        ('{"size": 1}', "kind", "give null"),
        ('{"size": [1], "kind": "a"}', "size", "must be a finite number"),
        ('{"size": NaN, "kind": "a"}', "size", "must be a finite number"),
        ('{"size": "big", "kind": "a"}', "size", "records row 1, column 'size'"),
    ],
)
def test_a_bad_record_is_named(server, record, column, words):
    body = f'{{"records": [{{"size": 0, "kind": "a"}}, {record}]}}'
    fault = server.http.post(f"{PATH}/sample", content=body).json()
    assert (fault["field"], fault["row"], fault["column"]) == ("records", 1, column)
    assert words in fault["error"]


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"records": []},
        {"records": X},
        {"records": RECORDS, "x": X},
        {"records": RECORDS, "columns": ["size", "kind"]},
    ],
)
def test_rows_come_in_just_one_form(server, body):
    reply = server.http.post(f"{PATH}/sample", json=body)
    assert reply.status_code == 422 and "records" in reply.json()["error"]


@pytest.mark.parametrize("copies", [1, 6000])
def test_cdf_is_the_models_with_null_for_no_limit(server, with_category, copies):
    known = [[None, 0.3], [None, None]]
    asked = {"records": RECORDS * copies, "y": Y * copies, "known": known * copies}
    found = server.post(f"{PATH}/cdf", json=asked)["cdf"]
    expected = with_category.conditional(X, known=known).cdf(Y)
    np.testing.assert_allclose(np.array(found, float), np.tile(expected, (copies, 1)), atol=1e-6)
    assert found[-2:] == [[pytest.approx(expected[0, 0], abs=1e-6), 0], [found[-1][0], None]]
