import pytest

from kubeferry.core.removals import confirmation, why_large

TEMPLATE = {"template": {"spec": {"containers": []}}}
KINDS = {
    "cm": ("v1", "ConfigMap", {}, {}),
    "deploy": ("apps/v1", "Deployment", TEMPLATE, {}),
    "rollout": ("argoproj.io/v1alpha1", "Rollout", TEMPLATE, {}),
    "cron": ("batch/v1", "CronJob", {}, {}),
    "job": ("batch/v1", "Job", TEMPLATE, {}),
    "hook": ("v1", "Pod", {}, {"helm.sh/hook": "pre-upgrade"}),
}


def objects(text):
    for word in text.split():
        kind, name = word.split("/")
        api_version, kind, spec, annotations = KINDS[kind]
        metadata = {"name": name, "annotations": annotations}
        yield {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


@pytest.mark.parametrize(
    ("previous", "current", "why"),
    [
        ("", "cm/a", ""),
        ("cm/a cm/b deploy/a", "cm/a", "lack 2 of the 3 previous objects"),
        ("cm/a cm/b deploy/a", "cm/x cm/y deploy/x", "lack 3 of the 3 previous objects"),
        ("cm/a cm/b deploy/a", "cm/a cm/b", "have no workload"),
        ("cm/a cm/b deploy/a", "cm/a cm/b job/a hook/a", "have no workload"),
        ("cm/a cm/b rollout/a", "cm/a cm/b", "have no workload"),
        ("cm/a cm/b cron/a", "cm/a cm/b", "have no workload"),
        ("cm/a cm/b deploy/a", "cm/a cm/b deploy/renamed", ""),
        ("cm/a deploy/a", "cm/hashed deploy/a", ""),
        ("cm/a deploy/a deploy/b", "cm/a deploy/a", ""),
        ("deploy/a job/1 job/2 hook/1", "deploy/a", ""),
        ("job/1", "job/2", ""),
        ("cm/a job/1 job/2", "job/1 job/2", "lack 1 of the 1 previous objects"),
    ],
)
def test_which_removals_are_large(previous, current, why):
    found = why_large(objects(previous), objects(current))
    assert why in found
    assert bool(found) == bool(why)


def test_a_new_api_version_or_a_spelled_out_namespace_removes_nothing():
    (old,) = objects("rollout/a")
    new = old | {"apiVersion": "argoproj.io/v1", "metadata": {"name": "a", "namespace": "shop"}}
    assert not why_large([old], [new], "shop")
    assert why_large([old], [new], "other")


def test_a_confirmation_is_for_one_content():
    store = {"metadata": {"name": "a"}, "data": {"a": "1"}}
    assert confirmation(store) == confirmation(store | {"metadata": {}, "binaryData": None})
    assert confirmation(store) != confirmation(store | {"data": {"a": "2"}})
