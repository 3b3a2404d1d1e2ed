"""Categories that make too many features are refused as the data is read."""

import numpy as np
import pytest

from fewpair.model.errors import TooLargeError
from tests.training.examples import data_of


def labelled(columns, labels, rows):
    rng = np.random.default_rng(0)
    names = np.array([f"label {at}" for at in range(labels)])
    table = {f"x{at}": rng.permutation(np.resize(names, rows)) for at in range(columns)}
    return table | {"x": rng.normal(size=rows), "y": rng.normal(size=rows)}


def test_too_many_labels_are_refused_before_any_fit():
    with pytest.raises(TooLargeError, match="make 11,000 features, and the limit is 10,000"):
        data_of(labelled(11, 1000, 6000))


def test_the_limit_itself_is_allowed():
    assert data_of(labelled(10, 1200, 6000)).pairs == 6000


@pytest.mark.parametrize(("rows", "copies"), [(1000, 1), (3000, 1), (1000, 6)])
def test_identifiers_are_not_counted(rows, copies):
    table = {name: cells.repeat(copies) for name, cells in labelled(11, 1000, rows).items()}
    assert data_of(table).pairs == rows * copies


def test_labels_that_no_pair_has_are_not_counted():
    table = labelled(11, 1000, 6000)
    table["y"][100:] = np.nan
    assert data_of(table).pairs == 100
