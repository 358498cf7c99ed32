import pytest

from tests.support.controllers import Controllers


@pytest.fixture
def controllers(monkeypatch, tmp_path):
    return Controllers(monkeypatch, tmp_path)
