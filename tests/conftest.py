import pytest
from hypothesis import HealthCheck, settings

from tests.support.controllers import Controllers
from tests.support.tls import Tls

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    return Tls(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def controllers(monkeypatch, tmp_path):
    return Controllers(monkeypatch, tmp_path)
