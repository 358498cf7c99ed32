"""Only listed fields keep their values, and a message loses what it quotes of the others."""

import pytest

from kubeferry.kinds.free_text import FreeText
from kubeferry.telemetry.redaction import mask
from tests.support.objects import manifest


def widget(**fields):
    return manifest("example.com/v1", "Widget", "shop", "db", **fields)


@pytest.mark.parametrize(
    ("api_version", "fields", "expected"),
    [
        ("v1", {"data": {"image": "x", "name": "y"}}, {"data": {"image": "***", "name": "***"}}),
        ("v1", {"data": {"key-hunter2": ""}}, {"data": {"key-***": ""}}),
        ("v1", {"spec": {"ports": [{"name": "web", "port": 80}], "on": True}}, None),
        ("v1", {"spec": {"port": 4711, "type": "ab"}}, {"spec": {"port": "***", "type": "***"}}),
        ("v1", {"spec": {"selector": {"name": "x"}}}, {"spec": {"selector": {"name": "***"}}}),
        ("v1", {"spec": {"unheardOf": [["x"], 7]}}, {"spec": {"unheardOf": [["***"], "***"]}}),
        ("a.b/v1", {"spec": {"name": "x", "port": 7}}, {"spec": {"name": "***", "port": "***"}}),
        ("a.b/v1", {"spec": {"replicas": 3, "image": "db:1", "colour": "red"}}, None),
        ("a.b/v1", {"status": {"conditions": [{"type": "Ready", "message": "up"}]}}, None),
        ("a.b/v1", {"status": {"dsn": "x"}}, {"status": {"dsn": "***"}}),
    ],
)
def test_what_is_withheld(api_version, fields, expected):
    obj = manifest(api_version, "Any", "shop", "db", **fields)
    free_text = FreeText(secrets={"hunter2", "4711", "ab"}, public={"red"})
    assert free_text.withheld(obj) == obj | (expected or fields)


def test_a_new_item_does_not_make_its_neighbours_look_changed():
    kept, new = {"name": "A", "value": "1"}, {"name": "B", "value": "2"}
    pair = FreeText().withheld_pair(widget(spec={"env": [kept]}), widget(spec={"env": [new, kept]}))
    assert [it["value"] for each in pair for it in each["spec"]["env"]] == ["***"] * 3


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ('Invalid value: "1"; exit code 1', "Invalid value: ***; exit code 1"),
        ('got "a \\"quoted\\" one"', 'got "***"'),
        ("HUNTER2 is refused, as is 31337", "*** is refused, as is ***"),
        ("pin zq, not zqx", "pin ***, not zqx"),
        ("cannot pull grafana:latest", "cannot pull grafana:latest"),
    ],
)
def test_what_a_message_loses(message, expected):
    values = ["1", 'a "quoted" one', "--password=HUNTER2", 31337, "grafana"]
    obj = widget(spec={"image": "grafana:latest", "values": values})
    assert mask(message, FreeText(secrets={"zq", "test"}).quotable(obj)) == expected
