"""An object keeps its identity and state, and a message loses what it quotes of the rest."""

import pytest

from kubeferry.kinds.free_text import FreeText, keys_and_values_in
from kubeferry.telemetry.redaction import mask
from tests.support.objects import manifest


def widget(**fields):
    return manifest("example.com/v1", "Widget", "shop", "db", **fields)


NOTICE = {"withheld": "content that may come from valuesFrom"}
READY = {"type": "Ready", "status": "False", "reason": "Failing"}
CRASHED = {"restartCount": 3, "state": {"terminated": {"exitCode": 1, "reason": "Error"}}}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"data": {"key": "", "image": "x"}}, {}),
        ({"spec": {"ports": [{"name": "web", "port": 80}], "on": True, "replicas": 3}}, {}),
        ({"metadata": {"labels": {"app": "x"}, "finalizers": ["x"], "generateName": "x"}}, {}),
        ({"status": {"readyReplicas": 2, "dsn": "x"}}, {"status": {"readyReplicas": 2}}),
        (
            {"status": {"conditions": [READY | {"message": "x"}]}},
            {"status": {"conditions": [READY]}},
        ),
        (
            {"status": {"containerStatuses": [CRASHED | {"name": "x", "image": "x"}]}},
            {"status": {"containerStatuses": [CRASHED]}},
        ),
    ],
)
@pytest.mark.parametrize("api_version", ["v1", "a.b/v1"])
def test_what_stays(api_version, fields, expected):
    bare = manifest(api_version, "Any", "shop", "db")
    obj = bare | fields | {"metadata": bare["metadata"] | fields.get("metadata", {})}
    assert FreeText().withheld(obj) == bare | expected | NOTICE


def test_what_a_source_without_a_secret_has_is_shown():
    source = widget(spec={"colour": "red", "size": 1, "on": True})
    free_text = FreeText(public=keys_and_values_in(source))
    assert free_text.withheld(source) == source
    older = widget(spec={"colour": "red", "size": 4711, "HUNTER2": "red"})
    assert free_text.withheld(older) == widget(spec={"colour": "red", "size": "***"}) | NOTICE


@pytest.mark.parametrize(
    ("after", "differs"), [({"a": 1}, False), ({"a": 2}, True), ({"b": 1}, True)]
)
def test_a_pair_differs_if_what_is_withheld_does(after, differs):
    first, second = FreeText().withheld_pair(widget(spec={"a": 1}), widget(spec=after))
    assert (first != second) == differs


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ('Invalid value: "1"; exit code 1', "Invalid value: ***; exit code 1"),
        ('got "a \\"quoted\\" one"', 'got "***"'),
        ("HUNTER2 is refused, as is 31337", "*** is refused, as is ***"),
        ("pin zq, not zqx", "pin ***, not zqx"),
        ('cannot pull "grafana:latest"', 'cannot pull "***"'),
        ("container enE3: exit code 1", "*** exit code 1"),
        ("spec.SPELT-OUT: unknown", "spec.***: unknown"),
        ("/metadata/labels/a.b~1SPELT keeps changing", "/metadata/labels/*** keeps changing"),
        ("Invalid value: 731: too low", "Invalid *** too low"),
        ("shop/db is not public", "shop/db is not public"),
    ],
)
def test_what_a_message_loses(message, expected):
    values = ["1", 'a "quoted" one', "--password=HUNTER2", 31337, 731, "public"]
    obj = widget(spec={"image": "grafana:latest", "name": "enE3", "SPELT-OUT": values})
    obj["metadata"]["labels"] = {"a.b/SPELT": ""}
    assert mask(message, FreeText({"zq", "db"}, {"public"}).quotable(obj)) == expected
