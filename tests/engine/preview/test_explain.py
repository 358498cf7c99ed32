import pytest

from kubeferry.fleet.trace import explain
from tests.support import objects
from tests.support.fleet import POLICY_REF, SOURCE, Fleet, key_of, synced_fleet


def by_label(**labels):
    return objects.CONFIGMAPS | {"labelSelector": {"matchLabels": labels}}


def story(fleet, **options):
    report = explain(fleet.snapshot(), key_of(SOURCE), **options)
    return report | {each["name"]: each for each in (*report["clusters"], *report["policies"])}


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ({"matchLabels": {"app": "web", "tier": "db"}}, "needs app=web (has app=api)"),
        ({"matchLabels": {"team": "a"}}, "needs team=a (has no label team)"),
        (
            {"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["db"]}]},
            "needs tier notin (db) (has tier=db)",
        ),
    ],
)
def test_the_label_that_fails_a_label_selector_is_named(selector, message):
    fleet = Fleet()
    fleet.hub.edit(SOURCE, {"metadata": {"labels": {"app": "api", "tier": "db"}}})
    fleet.add_policy(objects.CONFIGMAPS | {"labelSelector": selector})
    assert story(fleet)[POLICY_REF]["message"] == f"the labelSelector {message}"


def test_the_label_that_fails_a_namespace_selector_is_named():
    fleet = Fleet()
    resource = objects.CONFIGMAPS | {"namespaceSelector": {"matchLabels": {"team": "a"}}}
    fleet.add_policy(resource, namespace="")
    (policy,) = story(fleet)["policies"]
    assert policy["message"] == "the namespaceSelector needs team=a (has no label team)"


def test_the_label_that_fails_a_cluster_selector_is_named():
    fleet = synced_fleet()
    fleet.edit_cluster("eu", metadata={"labels": {"env": "prod"}})
    fleet.edit_cluster("us", metadata={"labels": {"env": "test"}})
    selector = {"matchLabels": {"env": "prod"}}
    fleet.edit_policy(placement={"clusters": None, "clusterSelector": selector})
    report = story(fleet)
    assert report["us"]["message"].endswith("the clusterSelector needs env=prod (has env=test)")
    assert (report["eu"]["health"], report["us"]["health"]) == ("Healthy", None)


def test_a_cluster_that_is_not_read_may_still_have_an_unwanted_copy():
    fleet = synced_fleet()
    fleet.place("us")
    fleet.eu.remove(SOURCE)
    assert "may remain" not in story(fleet)["eu"]["message"]
    fleet.edit_cluster("eu", spec={"suspend": True})
    assert "; an earlier copy may remain, as eu is suspended" in story(fleet)["eu"]["message"]


def test_policies_that_pass_over_a_selected_source_are_left_out():
    fleet = synced_fleet()
    fleet.add_policy(by_label(app="other"), name="other")
    report = story(fleet)
    assert [each["name"] for each in report["policies"]] == [POLICY_REF]
    assert report["unrelatedPolicies"] == 1
    assert len(story(fleet, with_unrelated=True)["policies"]) == 2
