from pathlib import Path

import yaml

from tests.support.objects import configmap, crd, deployment, manifest, offer

EXAMPLES = Path(__file__).parents[2] / "examples"


def apply(ferry, name):
    for obj in yaml.safe_load_all((EXAMPLES / name).read_text()):
        ferry.hub.create(obj)
    ferry.cli("status", "--wait")


def test_the_propagation_example(ferry, eu):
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
    apply(ferry, "replication.yaml")
    assert eu.get(offer("example.com", "default", "eu", "gpus"))["spec"] == {"gpus": 4}
