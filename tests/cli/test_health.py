import json

import pytest
from click.testing import CliRunner

from kubeferry.cli.main import kubeferry
from kubeferry.core.documents import as_yaml
from tests.support.custom_resources import conditions, resource
from tests.support.objects import configmap

OFFER = resource("Offer.example.com", {"phase": "Open"})
RULE = {"apiVersion": "example.com/v1", "kind": "Offer", "current": "status.phase == 'Open'"}


def run(*objects, words=("-o", "json")):
    arguments = ["health", "--kubeconfig=/nonexistent", "-f", "-", *words]
    return CliRunner().invoke(kubeferry, arguments, input=as_yaml(objects))


def healths(result):
    assert result.exit_code == 0, result.output
    return [each["health"] for each in json.loads(result.stdout)["objects"]]


def with_rules(tmp_path, *objects):
    (path := tmp_path / "policy.yaml").write_text(as_yaml(objects))
    return run(OFFER, words=("-o", "json", "--rules", str(path)))


def policy(rule):
    return resource("Propagation.kubeferry.dev", spec={"health": {"rules": [rule]}})


def test_each_item_of_a_list_is_assessed():
    items = [
        resource("Job.batch", conditions("Failed=True")),
        resource("Ingress.networking.k8s.io"),
        resource("Role.rbac.authorization.k8s.io"),
        resource("Deployment.apps", ["not a status"]),
        OFFER,
    ]
    result = run({"apiVersion": "v1", "kind": "List", "items": items})
    assert healths(result) == ["Degraded", "Progressing", "Healthy", "Unknown", "Unchecked"]
    assert json.loads(result.stdout)["objects"][0] == {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "namespace": "",
        "name": "a",
        "health": "Degraded",
        "message": "Failed is True",
    }


def test_a_policys_rule_replaces_the_conventions(tmp_path):
    assert healths(with_rules(tmp_path, policy(RULE))) == ["Healthy"]


def test_the_hubs_rules_can_be_tried_too(tmp_path):
    rules = configmap("kubeferry-system", "kubeferry-health-rules") | {
        "data": {"offers": json.dumps([RULE])}
    }
    assert healths(with_rules(tmp_path, rules)) == ["Healthy"]


@pytest.mark.parametrize(
    ("objects", "error"),
    [
        ([policy(RULE | {"current": "status.("})], "rules[0].current does not compile"),
        ([policy(RULE | {"faild": "true"})], "rules[0].faild: unknown field"),
        ([policy(RULE), policy(RULE)], "takes one policy"),
        ([OFFER], "needs a Propagation"),
    ],
)
def test_bad_rules_are_refused(tmp_path, objects, error):
    result = with_rules(tmp_path, *objects)
    assert result.exit_code != 0
    assert error in json.loads(result.stdout)["error"]


def test_a_message_cannot_steer_the_terminal():
    result = run(resource("Offer.example.com", {"error": "\x1b[2Jgone"}), words=())
    assert result.stdout.splitlines()[1].split() == [
        "Offer",
        "a",
        "Degraded",
        "error:",
        r"\x1b[2Jgone",
    ]
