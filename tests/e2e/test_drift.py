"""Someone changes a copy on the member."""

import pytest

from kubeferry.state.queue.request import Lane
from tests.support.installation import condition
from tests.support.objects import (
    CONFIGMAPS,
    DEPLOYMENTS,
    SERVICES,
    configmap,
    container,
    deployment,
    propagation,
    replace_op,
    service,
)
from tests.support.waiting import eventually

FIRST = "/spec/template/spec/containers/0"


def containers(obj):
    return obj["spec"]["template"]["spec"]["containers"]


def test_an_edit_is_undone_and_additions_stay(ferry, hub, eu, ns):
    source = configmap(ns)
    ferry.place(propagation(ns, CONFIGMAPS), source)
    eu.patch(source, {"data": {"k": "edited", "extra": "1"}, "metadata": {"labels": {"a": "b"}}})
    eu.awaits(source, lambda copy: copy["data"] == {"k": "v", "extra": "1"})
    hub.patch(source, {"data": {"k": "new"}})
    copy = eu.awaits(source, lambda copy: copy["data"] == {"k": "new", "extra": "1"})
    assert copy["metadata"]["labels"]["a"] == "b"


def test_a_deleted_copy_comes_back(ferry, eu, ns):
    source = configmap(ns)
    ferry.place(propagation(ns, CONFIGMAPS), source)
    uid = eu.get(source)["metadata"]["uid"]
    eu.delete(source)
    eu.awaits(source, lambda copy: copy["metadata"]["uid"] != uid)


@pytest.mark.parametrize("section", ["labels", "annotations"])
def test_marks_that_are_removed_come_back(ferry, eu, ns, section):
    source = configmap(ns)
    ferry.place(propagation(ns, CONFIGMAPS), source)
    before = eu.get(source)["metadata"][section]
    eu.patch(source, {"metadata": {section: None}})
    eu.awaits(source, lambda copy: copy["metadata"][section] == before)


def test_an_added_sidecar_stays_through_edits_on_both_sides(ferry, hub, eu, ns, quiet, forget):
    source = deployment(ns)
    ferry.place(propagation(ns, DEPLOYMENTS), source)
    with quiet(eu):
        eu.patch(source, [{"op": "add", "path": FIRST, "value": container("sidecar")}])
        forget()
    addition = {"op": "add", "path": FIRST, "value": container("second")}
    hub.patch(source, [replace_op(f"{FIRST}/image", "web:2"), addition])
    wanted = {"sidecar:1", "second:1", "web:2"}
    eu.awaits(source, lambda copy: {each["image"] for each in containers(copy)} == wanted)


@pytest.mark.parametrize("name", ["http", None])
def test_an_edited_service_port_is_restored_exactly(ferry, eu, ns, name):
    source = service(ns, type="NodePort", ports=[{"name": name, "port": 80}])
    ferry.place(propagation(ns, SERVICES), source)
    before = eu.get(source)["spec"]
    eu.patch(source, [replace_op("/spec/ports/0/port", 8080)])
    eu.awaits(source, lambda copy: copy["spec"] == before)


@pytest.mark.parametrize(
    "edit",
    [
        [replace_op(f"{FIRST}/name", "renamed")],
        [replace_op(FIRST, container("other"))],
        [replace_op(f"{FIRST}/env/0", {"name": "NODE", "value": "fixed"})],
        [replace_op("/spec/strategy", {"type": "RollingUpdate"})],
    ],
    ids=["renamed container", "replaced container", "valueFrom to value", "other strategy"],
)
def test_what_an_apply_cannot_undo_is_restored_exactly(ferry, hub, eu, ns, quiet, edit):
    node = {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
    web = container(env=[node], args=["x"])
    source = deployment(ns, containers=[web], strategy={"type": "Recreate"})
    ferry.place(propagation(ns, DEPLOYMENTS), source)
    before = eu.get(source)["spec"]
    assert eu.patch(source, edit)["spec"] != before
    eu.awaits(source, lambda copy: copy["spec"] == before)
    with quiet(eu):
        pass
    hub.patch(source, [{"op": "remove", "path": f"{FIRST}/args"}])
    eu.awaits(source, lambda copy: "args" not in containers(copy)[0])


def test_a_rename_is_undone_if_a_worker_sees_it_before_the_watch(ferry, hub, eu, ns):
    source = deployment(ns)
    ferry.place(propagation(ns, DEPLOYMENTS), source)
    before = containers(eu.get(source))
    with ferry.stopped("watch"):
        eu.patch(source, [replace_op(f"{FIRST}/name", "renamed")])
        hub.patch(source, {"spec": {"minReadySeconds": 1}})
        ferry.queue.enqueue([hub.key(source)], Lane.LIVE)
        after = eu.awaits(source, lambda copy: copy["spec"]["minReadySeconds"] == 1)
    assert containers(after) == before


def test_kubectl_replace_is_undone_exactly(ferry, eu, ns):
    source = configmap(ns)
    ferry.place(propagation(ns, CONFIGMAPS), source)
    before = eu.get(source)
    eu.replace(configmap(ns, data={"other": "x"}))
    after = eu.awaits(source, lambda copy: copy["data"] == source["data"])
    for field in ("uid", "labels", "annotations"):
        assert after["metadata"][field] == before["metadata"][field]


def test_a_switch_to_recreate_on_the_source_arrives(ferry, hub, eu, ns):
    source = deployment(ns)
    ferry.place(propagation(ns, DEPLOYMENTS), source)
    hub.patch(source, [replace_op("/spec/strategy", {"type": "Recreate"})])
    eu.awaits(source, lambda copy: copy["spec"]["strategy"] == {"type": "Recreate"})


def test_a_fight_with_a_controller_is_reported_and_a_new_edit_still_arrives(ferry, hub, eu, ns):
    source, policy = configmap(ns), propagation(ns, CONFIGMAPS, clusters=["eu"])
    ferry.place(policy, source)

    def fights_until_reported():
        if eu.get(source)["data"]["k"] != "theirs":
            eu.patch(source, {"data": {"k": "theirs"}})
        return condition(hub.get(policy))["reason"] == "Contested"

    before = len(eu.writes())
    eventually(fights_until_reported)
    assert "user keeps changing /data/k" in condition(hub.get(policy))["message"]
    assert sum(verb == "patch" for verb, _ in eu.writes()[before:]) <= 10
    hub.patch(source, {"data": {"k": "new"}})
    eu.awaits(source, lambda copy: copy["data"] == {"k": "new"})
