import pytest

from tests.model.handmade import model_of, varied


@pytest.fixture(scope="session")
def plain():
    return model_of(varied())
