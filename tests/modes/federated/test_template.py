import pytest

from kubeferry.modes.federated.deleting import deletion
from kubeferry.modes.federated.template import copy_of
from kubeferry.modes.federated.types import FederatedSpec
from kubeferry.sdk.desired import DeleteCopy
from tests.support import kubefed, objects
from tests.support.fleet import key_of

KUBEFEDS = {kubefed.MANAGED: "true"}
OURS = KUBEFEDS | {"kubeferry.dev/hub": "this-hub"}


def rendered(template, live, labels, *patches, **spec):
    given = kubefed.federated(template, overrides=kubefed.overrides("eu", *patches), **spec)
    spec = FederatedSpec.load(given["spec"])
    patch = spec.overrides[0].cluster_overrides
    copy = copy_of(key_of(template, "eu"), template["kind"], spec, patch, None)
    return copy.body_for(live | {"metadata": live["metadata"] | {"labels": labels}})


@pytest.mark.parametrize(("labels", "replicas", "notes"), [(KUBEFEDS, 5, None), (OURS, 7, "1")])
def test_only_kubefeds_copies_follow_its_rules(labels, replicas, notes):
    template, live = objects.deployment("shop"), objects.deployment("shop", replicas=7)
    template["metadata"]["annotations"] = {"notes": "1"}
    override = {"path": "/spec/replicas", "value": 5}
    body = rendered(template, live, labels, override, retainReplicas=True)
    assert body["spec"]["replicas"] == replicas
    assert body["metadata"]["annotations"].get("notes") == notes


@pytest.mark.parametrize(
    ("labels", "port", "node_port"),
    [(KUBEFEDS, 80, 30002), (KUBEFEDS, 81, 30001), (OURS, 80, 30001)],
)
def test_kubefed_retained_the_node_port_of_an_unchanged_port(labels, port, node_port):
    template = objects.service("shop", ports=[{"protocol": "TCP", "port": port, "nodePort": 30001}])
    live = objects.service("shop", ports=[{"protocol": "TCP", "port": 80, "nodePort": 30002}])
    assert rendered(template, live, labels)["spec"]["ports"][0]["nodePort"] == node_port


@pytest.mark.parametrize("labels", [KUBEFEDS, OURS])
@pytest.mark.parametrize(("theirs", "name"), [({}, "ours"), ({"storageClassName": ""}, "")])
def test_a_field_that_the_member_lacks_comes_from_the_template(labels, theirs, name):
    template, live = objects.claim("shop", storageClassName="ours"), objects.claim("shop", **theirs)
    assert rendered(template, live, labels)["spec"]["storageClassName"] == name


def asking(text):
    return deletion({"metadata": {"annotations": {"kubefed.io/deleteoption": text}}})


@pytest.mark.parametrize(
    ("text", "grace", "policy"),
    [
        ("{}", None, "Background"),
        ('{"gracePeriodSeconds": 0, "propagationPolicy": "Foreground"}', 0, "Foreground"),
        ('{"PropagationPolicy": "Orphan", "Preconditions": null}', None, "Orphan"),
        ('{"orphanDependents": true}', None, "Orphan"),
    ],
)
def test_delete_options(text, grace, policy):
    target = key_of(objects.configmap("shop"), "eu")
    assert asking(text)(target) == DeleteCopy(target, grace, policy)


@pytest.mark.parametrize(
    "text",
    ["", "[]", '{"propagationPolicy": "orphan"}', '{"gracePeriodSeconds": "1"}', '{"policy": 1}'],
)
def test_an_invalid_delete_option_allows_no_deletion(text):
    assert not asking(text).allows_deletion


ENFORCE = "pod-security.kubernetes.io/enforce"
ENFORCE_PATH = "/metadata/labels/pod-security.kubernetes.io~1enforce"


@pytest.mark.parametrize(
    ("labels", "override", "level"),
    [
        ({ENFORCE: "privileged"}, None, "baseline"),
        ({ENFORCE: None}, None, "baseline"),
        ({f"{ENFORCE}-version": "v1.0"}, None, "baseline"),
        ({}, {"path": ENFORCE_PATH, "value": "privileged"}, "baseline"),
        ({}, {"op": "remove", "path": "/metadata/labels"}, "baseline"),
        ({}, {"path": ENFORCE_PATH, "value": "restricted"}, "restricted"),
    ],
)
def test_a_federated_namespace_cannot_lower_the_hubs_pod_security(labels, override, level):
    on_hub = objects.namespace("shop", labels={ENFORCE: "baseline"})
    overrides = kubefed.overrides("eu", *filter(None, [override]))
    given = {"template": {"metadata": {"labels": labels}}, "overrides": overrides}
    spec = FederatedSpec.load(given)
    patch = spec.overrides[0].cluster_overrides
    copy = copy_of(key_of(on_hub, "eu"), "Namespace", spec, patch, on_hub)
    assert copy.body["metadata"]["labels"] == KUBEFEDS | {ENFORCE: level}


def test_a_large_template_is_not_copied_for_each_cluster():
    template = objects.job("shop", large=[{}] * 1000, ttlSecondsAfterFinished=5)
    overrides = kubefed.overrides("eu", {"path": "/spec/parallelism", "value": 2})
    spec = FederatedSpec.load({"template": template, "overrides": overrides})
    before = repr(spec)
    body = copy_of(
        key_of(template, "eu"), "Job", spec, spec.overrides[0].cluster_overrides, None
    ).body
    assert body["spec"]["large"] is spec.template["spec"]["large"]
    assert repr(spec) == before
