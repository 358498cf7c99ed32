import pytest

from tests.support.chart import Chart


@pytest.fixture
def chart(controllers):
    return Chart(controllers)
