import pytest

from kubeferry.engine.contests import Contested, Contests


def test_one_write_repeated_is_stopped_for_a_while_and_changing_ones_never():
    now = 0
    contests = Contests(lambda: now)
    for number in range(1000):
        contests.count("toggled", number % 2)
    for _ in range(100):
        contests.count("fought over", "same")
    with pytest.raises(Contested, match="fought over"):
        contests.count("fought over", "same")
    now = 61
    contests.count("fought over", "same")
