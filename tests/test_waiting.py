from functools import partial

import pytest

from tests.support.waiting import eventually


def read(obj):
    return obj["items"][0] + 1


@pytest.mark.parametrize("early", [None, {}, {"items": []}, {"items": [None]}, {"items": [-1]}])
def test_an_object_that_is_not_there_yet_is_waited_for(early):
    answers = iter([early, {"items": [1]}])
    assert eventually(lambda: read(next(answers))) == 2


@pytest.mark.parametrize(
    ("broken", "error"),
    [
        (read, TypeError),
        (partial(read, 1, 2), TypeError),
        (partial(read, typo=1), TypeError),
        (partial(read, 1, obj=1), TypeError),
        (True, TypeError),
        (lambda: read.typo, AttributeError),
        (lambda: typo, NameError),  # noqa: F821
    ],
)
def test_a_programming_error_is_raised_at_once(broken, error):
    calls = []
    with pytest.raises(error):
        eventually(lambda: calls.append(1) or broken(), seconds=1)
    assert len(calls) == 1
