"""What OpenShift's controllers write stays in its own cluster."""

import pytest

from kubeferry.kinds.portable import portable
from kubeferry.kinds.rules import rules_for
from tests.support import objects
from tests.support.fleet import key_of


def annotated(name):
    return {"metadata": {"annotations": {name: "x"}}}


PULL_SECRET = {"type": "kubernetes.io/dockercfg"}


@pytest.mark.parametrize(
    ("obj", "is_local"),
    [
        (objects.configmap("shop", "openshift-service-ca.crt"), True),
        (objects.secret("shop", **PULL_SECRET), False),
        (
            objects.secret(
                "shop", **PULL_SECRET, **annotated("kubernetes.io/service-account.name")
            ),
            True,
        ),
        (
            objects.secret(
                "shop", **annotated("service.beta.openshift.io/originating-service-name")
            ),
            True,
        ),
    ],
)
def test_generated_objects_are_not_copied(obj, is_local):
    assert rules_for(key_of(obj)).cluster_local(key_of(obj), obj) == is_local


def test_a_namespace_leaves_its_id_ranges_behind():
    annotations = {"openshift.io/sa.scc.uid-range": "1000/10", "openshift.io/description": "Shop"}
    source = objects.namespace("shop", metadata={"annotations": annotations})
    copied = portable(key_of(source), source)["metadata"]["annotations"]
    assert copied == {"openshift.io/description": "Shop"}


def test_an_account_keeps_only_the_pull_secrets_that_a_user_gave_it():
    names = [{"name": "robot-dockercfg-x7k2p"}, {"name": "registry"}]
    source = objects.manifest("v1", "ServiceAccount", "shop", "robot", imagePullSecrets=names)
    assert portable(key_of(source), source)["imagePullSecrets"] == [{"name": "registry"}]
