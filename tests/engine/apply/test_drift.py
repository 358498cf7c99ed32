import pytest

from kubeferry.engine.apply.drift import is_in_sync, without_renamed_items


def keyed(*names):
    return {f'k:{{"name":"{name}"}}': {".": {}, "f:name": {}, "f:image": {}} for name in names}


def items(*names, image=None):
    return [{"name": name, "image": image or name} for name in names]


@pytest.mark.parametrize(
    ("body", "live", "ours", "in_step"),
    [
        ({"a": 1}, {"a": 1, "theirs": 1}, {"f:a": {}}, True),
        ({"a": 1}, {"a": 2}, {"f:a": {}}, False),
        ({"a": 1}, {"a": 1, "removed": 1}, {"f:a": {}, "f:removed": {}}, False),
        ({"atomic": {"a": 1}}, {"atomic": {"a": 1, "removed": 1}}, {"f:atomic": {}}, False),
        (items("a"), items("theirs", "a"), keyed("a"), True),
        (items("a"), items("a", "removed"), keyed("a", "removed"), False),
        (items("a", "b"), items("b", "a"), keyed("a", "b"), False),
    ],
)
def test_in_step_means_that_an_apply_would_change_nothing(body, live, ours, in_step):
    assert is_in_sync(body, live, ours) == in_step


@pytest.mark.parametrize(
    ("live", "by_position", "kept"),
    [
        (items("theirs", "a"), True, items("theirs", "a")),
        (items("theirs", image="a"), False, []),
        (items("theirs"), True, []),
        # The source may have gained `a` while someone added `theirs`.
        (items("theirs"), False, items("theirs")),
    ],
)
def test_a_renamed_item_is_told_from_an_added_one(live, by_position, kept):
    assert without_renamed_items(live, items("a"), keyed("a", "theirs"), by_position) == kept
