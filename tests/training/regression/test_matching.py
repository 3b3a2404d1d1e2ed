import numpy as np
import pytest

from fewpair.training.regression.matching import matched
from fewpair.training.regression.start import Start
from tests.training.examples import WEIGHT, columns, linear, problem_of


@pytest.mark.parametrize(("apart", "left"), [(0.0, 0.06), (1.5, 0.15)])
def test_unpaired_y_mends_a_level_unless_it_is_another_population(apart, left):
    x, y = linear(8025)
    y[4025:] += apart
    problem = problem_of(columns(x, y, 25))
    truth = problem.y.encode(problem.x.numbers.transforms.inverse(problem.features) @ WEIGHT)
    unit = problem.y.numbers.transforms.scale * problem.y.numbers.transforms.unit
    start = Start(truth[:25], truth + 0.15 / unit)
    errors = (matched(start, problem).predicted - truth).mean(axis=0) * unit
    np.testing.assert_allclose(errors, left if apart else 0, atol=0.01 if apart else left)
