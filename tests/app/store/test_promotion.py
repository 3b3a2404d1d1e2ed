"""Which changes of columns would break a model's callers."""

import pytest

from fewpair.app.store.descriptions import InputColumn, describe
from fewpair.app.store.promotion import objection


def inputs(*types):
    return [InputColumn(name=f"x{at}", type=kind) for at, kind in enumerate(types)]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"x_columns": ["x0"]}, "x lacks 'x1'"),
        ({"x_columns": ["x1", "x0"]}, "x is in another order"),
        ({"y_columns": ["y0", "y1", "z"]}, "y also has 'z'"),
        ({"x_shape": [1, 1, 2]}, "image shape"),
        ({"inputs": inputs("number", "category")}, "'x1' is a category, and was a number"),
        ({"y_categories": {}}, "'y0' is no longer a category"),
        ({"y_categories": {"y0": ["a", "b", "c"]}}, "'y0' also has 'b'"),
        ({"inputs": inputs("number", "ignored")}, None),
        ({"method": "neural"}, None),
    ],
)
def test_a_change_is_named_if_it_matters(plain, change, words):
    default = describe(plain).model_copy(update={"y_categories": {"y0": ["a", "c"]}})
    found = objection(default.model_copy(update=change), default)
    assert words in found if words else found is None
