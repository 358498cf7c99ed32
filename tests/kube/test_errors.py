import json

import pytest

from kubeferry.kube import errors


def classify(code, message="", **details):
    body = json.dumps({"kind": "Status", "message": message, "details": details}).encode()
    return type(errors.from_reply(code, body, "web", "deployments"))


def test_only_a_404_that_names_the_object_says_that_it_is_absent():
    assert classify(404, name="web", kind="deployments") is errors.NotFound
    assert classify(404, name="web", kind="namespaces") is errors.NamespaceNotFound
    assert classify(404) is errors.NotServed
    assert type(errors.from_reply(404, b"<html>", "web", "deployments")) is errors.NotServed
    assert classify(503, name="web", kind="deployments") is errors.Unavailable


def test_a_token_for_a_deleted_pod_is_a_conflict():
    status = {"code": 404, "details": {"name": "web", "kind": "pods"}}
    assert type(errors.from_status(status, "runner", "serviceaccounts")) is errors.Conflict


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ('Invalid value: {"a":"b"}: field is immutable', errors.Immutable),
        ("Forbidden: updates to statefulset spec other than 'x' are forbidden", errors.Immutable),
        ("Forbidden: spec is immutable after creation\n-  Size: 1", errors.Immutable),
        ('Invalid value: "immutable": must be a number', errors.Invalid),
        ("Forbidden: may not be specified when strategy `type` is 'Recreate'", errors.Invalid),
    ],
)
def test_a_422_is_immutable_only_if_the_server_says_so(message, expected):
    assert classify(422, causes=[{"field": "spec", "message": message}]) is expected
