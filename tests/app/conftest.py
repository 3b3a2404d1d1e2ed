import pytest

from fewpair.app.settings import Settings
from fewpair.app.store.datasets import Survey
from fewpair.app.store.store import Store
from fewpair.model.columns import CategoryColumn
from tests.app.live import Server
from tests.model.handmade import model_of, number, varied


@pytest.fixture(scope="session")
def plain():
    return model_of(varied())


@pytest.fixture(scope="session")
def with_category():
    kind = CategoryColumn(name="kind", categories=["a", "b"], shares=[0.6, 0.4])
    return model_of(varied(features=3), x_columns=[number("size"), kind])


@pytest.fixture(scope="session")
def server(tmp_path_factory, plain, with_category):
    with Server(tmp_path_factory.mktemp("server") / "data") as running:
        running.publish("plain", plain)
        running.publish("with_category", with_category)
        yield running


@pytest.fixture
def store(tmp_path):
    opened = Store(Settings(data_dir=tmp_path / "my data?#%", max_queued_jobs=2))
    opened.prepare()
    (tmp_path / "d").write_text("a,b")
    survey = Survey(name="d", rows=0, columns=[], named=True, image_shape=None, notes=[])
    opened.datasets.add(tmp_path / "d", survey, "d")
    yield opened
    opened.database.close()
