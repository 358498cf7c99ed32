"""A plug-in that fails costs only its own policies, and deletes nothing."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import pytest

from kubeferry import app, sdk
from kubeferry.core.errors import KubeferryError
from kubeferry.kinds import rules
from kubeferry.plugins import loading
from kubeferry.plugins.registry import Registry
from kubeferry.sdk.testing import run_syncer
from tests.support import objects
from tests.support.fake_cluster import KINDS
from tests.support.fleet import SOURCE, Fleet, copy_of, key_of

CONFIGMAPS = sdk.GVR("", "v1", "configmaps")
POLICY = objects.manifest("mirror.example.com/v1alpha1", "Mirror", "", "all", spec={})


@dataclass(frozen=True, kw_only=True)
class MirrorSpec(sdk.Spec):
    pass


class Mirror(sdk.Syncer):
    def declare(self):
        return sdk.Declaration(
            sources=[sdk.Scope(sdk.HUB, CONFIGMAPS, "shop")],
            footprint=sdk.Footprint.of(
                [CONFIGMAPS], ["eu", "us"] if "us" in self.context.clusters else ["eu"]
            ),
        )

    def targets(self, key, cluster):
        yield key.on(cluster)

    def desired(self, key, read):
        yield sdk.DesiredCopy(key.on("eu"), sdk.portable(key, read(key)))


def mode(name="Mirror", group="mirror.example.com", **methods):
    kind = sdk.policy_kind(name, group=group, spec=MirrorSpec, doc="Mirrors.")
    return sdk.Mode((kind,), type("Faulty", (Mirror,), methods))


def fail(*_):
    raise ValueError("hunter2")


def entry(name, value):
    return SimpleNamespace(
        name=name, value=name, dist=None, load=lambda: value() if callable(value) else value
    )


@pytest.fixture
def load(monkeypatch):
    def load_with(modes=(), kinds=()):
        groups = {loading.MODES_GROUP: modes, loading.KINDS_GROUP: kinds}
        monkeypatch.setattr(loading, "entry_points", lambda group: groups[group])
        return loading.load(app.MODES)

    before = dict(rules.RULES)
    yield load_with
    rules.RULES.clear()
    rules.RULES.update(before)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (fail, "ValueError"),
        ("text", "is not a kubeferry.sdk.Mode"),
        (mode("Propagation"), "is taken"),
        (mode(group="other.example.com"), "is taken"),
        (mode("Other", group="kubeferry.dev"), "group of the plug-in's own"),
        (mode("Other", group="apps"), "group of the plug-in's own"),
    ],
)
def test_a_mode_that_cannot_be_used_is_named_and_left_out(load, value, words):
    good = mode()
    modes, found = load([entry("b", value), entry("a", good)])
    assert (modes, found[0].error) == ([good], "")
    assert words in found[1].error


@pytest.mark.parametrize(
    ("methods", "words"),
    [
        ({"declare": fail}, "Faulty.declare raised ValueError"),
        ({"declare": lambda _: None}, "Faulty.declare raised"),
        ({"declare": lambda _: sdk.Declaration(sources=[sdk.Scope("mars", CONFIGMAPS)])}, "'mars'"),
        ({"desired": fail}, "Faulty.desired raised ValueError"),
        ({"desired": lambda *_: ["text"]}, "gave a str"),
        ({"desired": lambda _, key, read: [sdk.DesiredCopy(key.on("eu"), {})]}, "KeyError"),
        ({"targets": fail}, "not among the syncer's targets"),
    ],
)
def test_a_syncer_that_fails_keeps_its_copies_and_spares_other_policies(
    monkeypatch, methods, words
):
    faulty = mode(**methods)
    (error,) = run_syncer(faulty, POLICY, [SOURCE]).errors
    assert words in error
    assert "hunter2" not in error

    monkeypatch.setitem(KINDS, "Mirror", (POLICY["apiVersion"], False))
    monkeypatch.setattr(app, "registry", lambda: Registry(app.MODES, [faulty]))
    fleet = Fleet()
    footprint = {"types": ["v1/configmaps"], "clusters": ["eu"]}
    metadata = POLICY["metadata"] | {"finalizers": ["kubeferry.dev/withdraw-copies"]}
    fleet.hub.add(POLICY | {"metadata": metadata, "status": {"footprint": footprint}})
    fleet.eu.add(copy_of(SOURCE, policy="Mirror/all"))
    fleet.know()
    fleet.add_policy(clusters=["us"])
    assert fleet.sync(cluster="us").outcome == "CREATE"
    assert fleet.sync(pruned=True).writes == []


def test_a_kind_without_its_crd_stops_nothing_and_its_copies_are_not_pruned(monkeypatch):
    monkeypatch.setattr(app, "registry", lambda: Registry(app.MODES, [mode()]))
    fleet = Fleet()
    fleet.add_policy(clusters=["us"])
    fleet.eu.add(copy_of(SOURCE, policy="Mirror/all"))
    fleet.know()
    assert fleet.sync(pruned=True).writes == []


def test_rules_for_a_kind_hold_in_a_built_in_mode(load):
    broken = sdk.CopyHealth(sdk.Health.DEGRADED, "it is broken")
    given = sdk.KindRules(
        local_fields=("spec.volume",), holds_data=True, pod_spec="spec.pod", health=lambda _: broken
    )
    _, found = load(kinds=[entry("widgets.example.com", given), entry("deployments.apps", given)])
    assert [each.error for each in found] == ["deployments.apps has rules already", ""]
    spec = {"volume": "v", "pod": {"containers": [objects.container()]}}
    fleet, widget = Fleet(), objects.manifest("example.com/v1", "Widget", "shop", "w", spec=spec)
    fleet.hub.add(widget)
    fleet.add_policy(objects.type_of(widget), overrides=[{"images": [{"tag": "2"}]}])
    assert fleet.sync(widget).issue.health == broken
    assert fleet.eu.get(widget)["spec"] == {
        "pod": {"containers": [objects.container(image="web:2")]}
    }
    fleet.place()
    assert fleet.sync(widget).outcome == "ORPHAN"


def test_a_kind_whose_rules_do_not_load_is_neither_copied_nor_deleted(load):
    load(kinds=[entry("widgets.example.com", fail)])
    widget = objects.manifest("example.com/v1", "Widget", "shop", "w")
    assert rules.rules_for(key_of(widget)).holds_data
    with pytest.raises(KubeferryError, match="did not load"):
        sdk.portable(replace(key_of(widget), cluster="eu"), widget)
