"""A category of y, given as its label or as its index."""

import numpy as np
import pandas as pd
import pytest

from fewpair.model.cells import UNSEEN
from fewpair.model.columns import LabelColumn
from fewpair.model.errors import InputError
from fewpair.model.inputs.y_reader import YReader

READER = YReader([LabelColumn(name="grade", categories=["1", "5", "top"])], "y", [])


@pytest.mark.parametrize(
    ("rows", "code"),
    [
        ([["TOP"]], 2),
        ([["1"]], 0),
        ([[5]], 1),
        ([[2]], 2),
        ([["new"]], UNSEEN),
        ([[None]], np.nan),
        (np.array([[1]]), 1),
        (np.array([[np.nan]]), np.nan),
        (pd.DataFrame({"grade": [1]}), 0),
    ],
)
def test_an_array_has_indices_a_frame_labels_and_a_list_either(rows, code):
    np.testing.assert_array_equal(READER(rows, 1), [[code]])


@pytest.mark.parametrize(
    ("rows", "message"), [([[1]], "a label or an index"), (np.array([[5]]), "from 0 to 2")]
)
def test_a_number_that_could_be_both_or_is_no_index_is_refused(rows, message):
    with pytest.raises(InputError, match=message):
        READER(rows, 1)
