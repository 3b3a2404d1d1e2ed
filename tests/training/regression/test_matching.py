import numpy as np
import pytest

from fewpair.training.regression.matching import moment_matching
from tests.training.examples import COVARIANCE, WEIGHT, linear


@pytest.mark.parametrize(("apart", "left"), [(0.0, 0.06), (1.5, 0.15)])
def test_unpaired_y_mends_a_level_unless_it_is_another_population(apart, left):
    x, y = linear(8000)
    truth = x[:4000] @ WEIGHT
    gain, offset = moment_matching(truth + 0.15, y[4000:] + apart, np.diag(COVARIANCE), 25)
    errors = (gain * (truth + 0.15) + offset - truth).mean(axis=0)
    np.testing.assert_allclose(errors, left if apart else 0, atol=0.01 if apart else left)
