"""The model file holds no label that it doesn't use, and doesn't tell which rows were pairs."""

import io

import numpy as np
import onnx
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from tests.training.examples import fitted

PAIRS, ROWS, WIDTH = 100, 1000, 5


@pytest.fixture(scope="module")
def trained():
    """A curved relation, which a Gaussian process is chosen for."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(ROWS, WIDTH))).add_prefix("x")
    table["x_name"] = [f"Person{row // 2}" for row in range(ROWS)]
    table["x_date"] = [f"{1901 + row % 97}-01-{1 + row % 28:02}" for row in rng.permutation(ROWS)]
    table["x_site"] = [*rng.choice(["north", "south"], ROWS - 50), *["elsewhere"] * 50]
    curve = np.sin(2 * table.x0) + table.x1**2 + (table.x_site == "north")
    table["y"] = (curve + rng.normal(0, 0.1, ROWS))[:PAIRS]
    return table, fitted(table, preset="default", steps=10)


def arrays_of(model):
    for name, content in model.archive.entries.items():
        if name.endswith(".npy"):
            yield name, np.load(io.BytesIO(content))
        elif name.endswith(".onnx"):
            for each in onnx.load_from_string(content).graph.initializer:
                yield each.name, onnx.numpy_helper.to_array(each)


def test_it_holds_only_the_labels_that_it_uses(trained):
    model = trained[1].model
    content = model.manifest.model_dump_json().encode() + b"".join(model.archive.entries.values())
    assert b"north" in content
    assert b"Person" not in content and b"elsewhere" not in content
    assert content.count(b"-01-") == 2, "but for the period in the verdict"


def shows_the_pairs(points, features):
    """Whether the rows that lie nearest to the points are pairs, far more often than by chance."""
    # Weights that were made from rows hold them scaled, by a length for each column.
    for guess in (points, points / (points.std(axis=0) + 1e-12)):
        named = np.unique(cdist(guess, features).argmin(axis=1))
        expected = len(named) * PAIRS / ROWS
        if (named < PAIRS).sum() > expected + 4 * np.sqrt(expected) + 1:
            return True
    return False


def test_no_array_lies_nearer_to_the_pairs_than_to_other_rows(trained):
    table, result = trained
    features = result.model.conditional(table).encoded.given.features[:, :WIDTH]
    assert shows_the_pairs(features[:20] * [1, 0.1, 3, 1, 1], features)
    matrices = {name: array for name, array in arrays_of(result.model) if array.ndim == 2}
    candidates = [
        (name, points[:, :WIDTH])
        for name, array in matrices.items()
        for points in (array, array.T)
        if len(points) >= 10 and points.shape[1] >= WIDTH
    ]
    assert len(candidates) > 2
    assert not [name for name, points in candidates if shows_the_pairs(points, features)]
