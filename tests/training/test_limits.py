import subprocess
import sys

import numpy as np
import pytest

from fewpair.model.errors import InputError
from fewpair.training.data.limits import check
from fewpair.training.data.options import options_from
from fewpair.training.data.selection import from_sides
from fewpair.training.tables import table_from


def checked(x_shape, y_shape, rows=4, **options):
    sides = (table_from(np.zeros((rows, *shape)), name="side") for shape in (x_shape, y_shape))
    check(from_sides(*sides), options_from(options))


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ((2,), (3, 28, 28), {}, "for images, use the neural method"),
        ((2,), (300,), {"method": "neural"}, "limit is 256: use the mixture method"),
        ((5001,), (2,), {"method": "neural"}, "x has 5,001 columns"),
        ((1, 2, 129), (2,), {"method": "neural"}, "129 × 2 pixels, and the limit is 128"),
        ((2,), (5, 8, 8), {"method": "neural"}, "5 channels"),
        ((1, 4, 4), (2,), {"method": "neural", "categories": ["0"]}, "x is an image"),
        ((2,), (2,), {"categories": ["z"]}, "no column matches 'z'"),
        ((2,), (2,), {"group": "day"}, "no column 'day'"),
        ((2,), (2,), {"rows": 2}, "there are 2 pairs"),
        ((2,), (2,), {"method": "neural", "gates": 2}, "gates does not apply"),
        ((2,), (2,), {"method": "neural", "preset": "published"}, "preset does not apply"),
        ((2,), (2,), {"method": "neural", "covariance": "full"}, "covariance does not apply"),
        ((2,), (2,), {"langevin_steps": 5}, "does not apply to the mixture method"),
    ],
)
def test_what_cannot_work_is_refused(x, y, options, message):
    with pytest.raises(InputError, match=message):
        checked(x, y, **options)


def test_the_same_images_suit_one_method_and_not_the_other():
    checked((3, 64, 64), (1, 40, 128), method="neural")
    with pytest.raises(InputError, match="x has 12,288 columns"):
        checked((3, 64, 64), (1, 40, 128))


@pytest.mark.parametrize("preset", ["default", "published"])
def test_full_covariances_are_for_up_to_64_columns(preset):
    checked((2,), (64,), covariance="full", preset=preset)
    checked((2,), (65,), preset=preset)
    with pytest.raises(InputError, match=r"^y has 65 columns, .* is 64: .*auto$") as refused:
        checked((2,), (65,), covariance="full", preset=preset)
    assert refused.value.field == "covariance"


def test_checking_needs_no_torch():
    code = "import sys, fewpair.training.data.limits; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
