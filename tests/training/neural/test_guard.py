import pytest
import torch

from fewpair.model.errors import InputError
from fewpair.training.neural.guard import MAX_ROLLBACKS, Guard
from fewpair.training.runtime.adam import Adam

DATA = torch.randn((200, 6), generator=torch.Generator().manual_seed(0))


def guarded():
    weight = torch.zeros(1, requires_grad=True)
    adam = Adam([([weight], 1.0)])
    return adam, Guard(adam, DATA)


@pytest.mark.parametrize("ends", [DATA * 0, DATA * 3, DATA + 1, DATA * torch.nan])
def test_a_bad_round_goes_back_two_rounds_at_half_the_rate(ends):
    adam, guard = guarded()
    for _ in range(3):
        adam.step([torch.ones(1)])
        assert guard.accepts(DATA[:100], DATA[100:])
    adam.step([torch.ones(1)])
    assert not guard.accepts(DATA, ends)
    assert (adam.steps, guard.slowdown) == (2, 0.5)
    assert float(adam.weights) == pytest.approx(-2, abs=1e-3)


def test_a_run_that_keeps_diverging_fails_with_a_reason():
    adam, guard = guarded()
    for _ in range(MAX_ROLLBACKS):
        adam.step([torch.full((1,), torch.nan)])
        assert not guard.accepts(DATA, DATA)
    with pytest.raises(InputError, match=r"diverged.*lower potential_learning_rate"):
        guard.accepts(DATA, DATA * 0)
