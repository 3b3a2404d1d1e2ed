"""Two sides pair by what names their rows, or are refused."""

import numpy as np
import pytest
from PIL import Image

from fewpair.model.errors import InputError
from fewpair.training.data.options import Options
from fewpair.training.data.rows import read_data
from fewpair.training.data.selection import from_sides
from fewpair.training.tables import open_table, table_from

ORDER = [3, 11, 0, 2, 10, 1]


@pytest.fixture
def folder(tmp_path):
    for each in ORDER:
        Image.new("L", (4, 4), each).save(tmp_path / f"{each}.png")
    return tmp_path


@pytest.mark.parametrize("missing", [[], ["-1"]])
@pytest.mark.parametrize("spelling", ["{}.png", "images/{}.png", "C:\\images\\{}.png", "{}"])
def test_images_follow_the_column_that_names_them(folder, spelling, missing):
    labels = table_from({"file": list(map(spelling.format, ORDER)), "ink": ORDER}, name="labels")
    data = read_data(from_sides(open_table(folder, missing=missing), labels, y=["ink"]), Options())
    np.testing.assert_allclose(255 * data.x.cells[:, 0], ORDER)
    assert data.y.cells[:, 0].tolist() == ORDER


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ({"ink": np.arange(6) / 2}, "pad their numbers"),
        ({"file": [f"{each}.png" for each in range(6)]}, r"index 4: .* no image '4\.png'"),
    ],
)
def test_images_that_a_table_does_not_settle_are_refused(folder, labels, words):
    with pytest.raises(InputError, match=words):
        from_sides(open_table(folder), table_from(labels, name="labels"))


def test_a_shared_id_must_be_in_one_order():
    x, y = (table_from({"id": ids, "v": [1] * 6}, name="t") for ids in (ORDER, sorted(ORDER)))
    with pytest.raises(InputError, match="'id' in different orders"):
        from_sides(x, y)
    assert from_sides(x, table_from({"id": ORDER}, name="t")).y_names == ["id"]
