from collections import Counter
from importlib.resources import files

import pytest

from kubeferry.kinds.custom_health.rules import Check, all_rules, parse_rule


def test_no_two_rules_name_the_same_type():
    named = Counter(
        (group, kind)
        for rule in all_rules()
        for group in rule.groups.patterns
        for kind in (rule.kinds.patterns if rule.kinds else ["*"])
    )
    assert [each for each, count in named.items() if count > 1] == []


def test_each_file_starts_with_its_source():
    for file in (files("kubeferry.kinds.custom_health") / "projects").iterdir():
        assert file.read_text().startswith("# From "), file.name


@pytest.mark.parametrize(
    "mistake",
    [
        {"kind": ["A"]},
        {"otherwise": "Fine"},
        {"checks": [{"is": "Healthy", "condition": "Ready", "in": ["True"]}]},
    ],
)
def test_a_misspelt_rule_is_refused(mistake):
    with pytest.raises(ValueError, match=r"unknown keys|not a valid"):
        parse_rule("Example", {"groups": ["example.com"]} | mistake)


def test_each_compares_the_fields_of_one_item():
    check = Check({"is": "Progressing", "each": "sets.*", "field": "ready", "below": "size"})
    full = [{"ready": 1, "size": 1}, {"ready": 3, "size": 3}]
    assert check.match({"sets": full}) is None
    assert check.match({"sets": [*full, {"size": 2}]}).message == "ready is 0 of 2"
