"""FederatedDeployments in `shop`, whose FederatedNamespace allows `eu` and `us`."""

import pytest

from kubeferry.modes.federated import manifests
from kubeferry.modes.federated.preferences import PREFERENCES
from tests.support import kubefed, objects
from tests.support.fake_cluster import invalid
from tests.support.kubefed import MANAGED, federated, federated_namespace, on, overrides

WEB = objects.deployment("shop")
SOURCE = federated(WEB)
SPACE = federated_namespace("shop", on("eu", "us"))


def type_config(group, kind, scope):
    plural = f"{kind.lower()}s"
    target = {"group": group, "version": "v1", "kind": kind, "pluralName": plural, "scope": scope}
    wrapper = {"group": "types.kubefed.io", "version": "v1beta1", "kind": f"Federated{kind}"}
    wrapper |= {"pluralName": f"federated{plural}", "scope": "Namespaced"}
    spec = {"targetType": target, "federatedType": wrapper, "propagation": "Enabled"}
    return kubefed.type_config(plural) | {"spec": spec}


CONFIG = type_config("apps", "Deployment", "Namespaced")


@pytest.fixture(autouse=True)
def installed(controllers):
    hub = controllers.hub
    for each in (CONFIG, SOURCE, SPACE):
        hub.kinds[each["kind"]] = each["apiVersion"], True
        hub.add(objects.crd(each["apiVersion"].split("/")[0], each["kind"]))
    enabled = {CONFIG["kind"]: kubefed.NAMESPACE}
    hub.add(objects.configmap("kubeferry-system", "kubeferry-kinds", enabled))
    for each in (objects.namespace(kubefed.NAMESPACE), CONFIG, SPACE):
        hub.add(each)


def verdict(controllers):
    """The reason of the source's condition, and each cluster's code."""
    status = controllers.hub.get(SOURCE)["status"]
    codes = {each["name"]: each.get("status") for each in status.get("clusters", ())}
    return status["conditions"][0].get("reason"), codes


def replicas(controllers):
    return [each.get(WEB)["spec"]["replicas"] for each in (controllers.eu, controllers.us)]


def test_the_template_goes_where_both_the_object_and_its_namespace_are_placed(controllers):
    controllers.apply(federated(WEB, on("eu", "ap")))
    assert (controllers.holders(WEB), verdict(controllers)) == (["eu"], (None, {"eu": None}))
    assert controllers.eu.get(WEB)["metadata"]["labels"][MANAGED] == "true"
    assert controllers.hub.get(SOURCE)["metadata"]["finalizers"] == ["kubefed.io/sync-controller"]

    controllers.edit(SPACE, {"spec": {"placement": on("us", "ap")}})
    assert (controllers.holders(WEB), verdict(controllers)) == (["ap"], (None, {"ap": None}))


def test_a_missing_federated_namespace_deletes_no_copy(controllers):
    controllers.apply(SOURCE)
    controllers.hub.remove(SPACE)
    controllers.run()
    assert verdict(controllers) == ("NamespaceNotFederated", {})
    assert controllers.holders(WEB) == ["eu", "us"]


def test_an_override_changes_one_copy_and_an_invalid_override_changes_none(controllers):
    more = {"path": "/spec/replicas", "value": 5}
    controllers.apply(federated(WEB, overrides=overrides("us", more)))
    assert replicas(controllers) == [1, 5]

    controllers.edit(SOURCE, {"spec": {"overrides": overrides("us", more | {"path": "/no/such"})}})
    assert verdict(controllers) == ("CheckClusters", {"eu": None, "us": "ApplyOverridesFailed"})
    assert replicas(controllers) == [1, 5]


def test_a_members_refusal_has_kubefeds_code(controllers):
    def refuse(obj):
        if obj["kind"] == "Deployment":
            raise invalid("spec")
        return obj

    controllers.us.admit = refuse
    controllers.apply(SOURCE)
    controllers.eu.admit = refuse
    controllers.edit(SOURCE, {"spec": {"template": {"spec": {"replicas": 2}}}})
    assert verdict(controllers) == ("CheckClusters", {"eu": "UpdateFailed", "us": "CreationFailed"})
    assert {"CreationFailed", "UpdateFailed"} <= {*controllers.events(SOURCE)}


def test_an_existing_object_is_adopted_unless_it_is_labelled_as_unmanaged(controllers):
    theirs = objects.deployment("shop", replicas=7)
    uid = controllers.eu.add(theirs)["metadata"]["uid"]
    controllers.us.add(theirs | {"metadata": theirs["metadata"] | {"labels": {MANAGED: "false"}}})
    controllers.apply(SOURCE)
    assert verdict(controllers) == ("CheckClusters", {"eu": None, "us": "ManagedLabelFalse"})
    assert (replicas(controllers), controllers.eu.get(WEB)["metadata"]["uid"]) == ([1, 7], uid)


def test_a_members_allowed_namespaces_are_enforced(controllers):
    controllers.hub.edit(objects.remote_cluster("eu"), {"spec": {"allowedNamespaces": ["other"]}})
    controllers.apply(SOURCE)
    assert verdict(controllers) == ("CheckClusters", {"eu": "NamespaceNotAllowed", "us": None})
    assert controllers.holders(WEB) == ["us"]


def test_the_status_of_each_copy_is_collected_if_the_config_asks(controllers):
    def collected():
        clusters = controllers.hub.get(SOURCE)["status"]["clusters"]
        return [each.get("remoteStatus") for each in clusters]

    controllers.apply(SOURCE)
    assert collected() == [None, None]
    controllers.edit(CONFIG, {"spec": {"statusCollection": "Enabled"}})
    assert collected() == [each.get(WEB)["status"] for each in (controllers.eu, controllers.us)]


def test_a_deleted_source_keeps_its_finalizer_until_every_copy_is_gone(controllers):
    controllers.apply(SOURCE)
    controllers.us.edit(WEB, {"metadata": {"finalizers": ["example.com/hold"]}})
    controllers.hub.start_deleting(SOURCE)
    controllers.run()
    assert verdict(controllers) == ("CheckClusters", {"us": "WaitingForRemoval"})
    controllers.us.remove(WEB)
    controllers.run()
    assert (controllers.hub.get(SOURCE), controllers.holders(WEB)) == (None, [])


@pytest.mark.parametrize(
    ("annotations", "is_released"),
    [({"kubefed.io/orphan": "true"}, True), ({"kubefed.io/deleteoption": "typo"}, False)],
)
def test_orphaning_and_an_invalid_delete_option_keep_copies(controllers, annotations, is_released):
    controllers.apply(SOURCE)
    controllers.hub.start_deleting(SOURCE, annotations=annotations)
    controllers.run()
    assert controllers.holders(WEB) == ["eu", "us"]
    assert (controllers.hub.get(SOURCE) is None) == is_released
    assert (MANAGED not in controllers.eu.get(WEB)["metadata"].get("labels", {})) == is_released


def test_a_deleted_type_config_leaves_its_copies(controllers):
    controllers.apply(SOURCE)
    controllers.hub.start_deleting(CONFIG)
    controllers.run()
    assert (controllers.hub.get(CONFIG), controllers.holders(WEB)) == (None, ["eu", "us"])


def test_a_preference_divides_the_replicas_among_its_own_clusters(controllers):
    controllers.hub.kinds[PREFERENCES.kind] = PREFERENCES.gvr.api_version, True
    spec = {"targetKind": SOURCE["kind"], "totalReplicas": 9}
    spec["clusters"] = {"eu": {"weight": 1, "maxReplicas": 2}, "*": {"weight": 1}}
    preference = objects.manifest(PREFERENCES.gvr.api_version, PREFERENCES.kind, "shop", "web")
    source = federated(WEB, on("eu"))
    controllers.apply(manifests.preference_crd(), preference | {"spec": spec}, source)
    assert (controllers.holders(WEB), replicas(controllers)) == (["eu", "us"], [2, 7])


def test_a_federated_namespace_copies_the_hubs_namespace(controllers):
    store = objects.namespace("store", labels={"team": "a"})
    config = type_config("", "Namespace", "Cluster")
    controllers.apply(store, config, federated_namespace("store", on("eu")))
    assert controllers.holders(store) == ["eu"]
    assert controllers.eu.get(store)["metadata"]["labels"]["team"] == "a"
