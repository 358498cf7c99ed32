import re
from pathlib import Path

from tests.support import kubelet
from tests.support.examples import EXAMPLES, apply, preview
from tests.support.objects import configmap, crd, deployment, manifest, offer, pod
from tests.support.waiting import eventually


def test_every_example_has_a_test():
    root = Path(__file__).parents[1]
    files = (*root.rglob("test_*.py"), *root.rglob("conftest.py"))
    tests = "".join(path.read_text() for path in files)
    names = [path.name for path in EXAMPLES.glob("*.yaml")]
    # The name has to start there: one may be the end of another.
    assert [name for name in names if not re.search(rf"[\"'/]{re.escape(name)}", tests)] == []


def test_the_propagation_example(ferry, eu):
    assert "eu: deployments.apps shop/web" in preview(ferry, "propagation.yaml")
    apply(ferry, "propagation.yaml")
    assert eu.get(deployment("shop"))["spec"]["replicas"] == 2
    assert eu.get(configmap("shop", "web"))["data"] == {"cluster": "eu"}


def test_the_cluster_propagation_example(ferry, us):
    apply(ferry, "cluster-propagation.yaml")
    assert us.get(manifest("v1", "ResourceQuota", "team-a", "pods"))["spec"]["hard"]["pods"] == "50"


def test_the_replication_example(ferry, hub, eu):
    ferry.grant("example", ["example.com"])
    for cluster in (hub, eu):
        cluster.serves(crd("example.com", "Offer"))
    assert preview(ferry, "replication.yaml") == {"eu: offers.example.com default/gpus"}
    apply(ferry, "replication.yaml")
    assert eu.get(offer("example.com", "default", "eu", "gpus"))["spec"] == {"gpus": 4}


def test_the_reflection_example(ferry, hub, eu):
    assert preview(ferry, "reflection.yaml") == {
        "hub: nodes kubeferry-eu",
        "eu: namespaces burst-home",
        "eu: configmaps burst-home/web",
    }
    with kubelet.ready_node(eu, "worker"):
        apply(ferry, "reflection.yaml")
        (copy,) = eventually(lambda: eu.list(pod("burst-home")))
    assert eu.get(configmap("burst-home", "web"))["data"] == {"greeting": "hello"}
    tolerations = hub.get(pod("burst", copy["metadata"]["name"]))["spec"]["tolerations"]
    assert [each.get("tolerationSeconds") for each in tolerations] == [None] * 3
    hub.delete(deployment("burst"))
    eventually(lambda: not hub.list(pod("burst")))
