"""join, unjoin, credentials and health."""

import base64
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from kubeferry.core.keys import NAMESPACES, Key
from kubeferry.kube.client import Client
from kubeferry.kube.kubeconfig import Kubeconfig
from tests.support.installation import condition
from tests.support.objects import (
    CONFIGMAPS,
    configmap,
    deployment,
    manifest,
    named,
    namespace,
    propagation,
    remote_cluster,
    secret,
)
from tests.support.proxy import Proxy
from tests.support.waiting import eventually

SYSTEM = "kubeferry-system"
RBAC = "rbac.authorization.k8s.io/v1"
THIRD, THIRD_SECRET = remote_cluster("third"), secret(SYSTEM, "third")
# No controller runs on these members, so no Deployment is healthy by the built-in rule.
ANY_HEALTH = {"rules": [{"apiVersion": "apps/v1", "current": "true"}]}


def store(hub, document, name="third"):
    hub.patch(secret(SYSTEM, name), {"stringData": {"kubeconfig": yaml.safe_dump(document)}})


def identity(member):
    kinds = [
        (RBAC, "ClusterRole", ""),
        (RBAC, "ClusterRoleBinding", ""),
        ("v1", "ServiceAccount", SYSTEM),
    ]
    found = (obj for kind in kinds for obj in member.list(manifest(*kind, "")))
    return [obj for obj in found if re.fullmatch(r"kubeferry-\w{10}", obj["metadata"]["name"])]


def test_install_can_be_repeated_and_keeps_the_hubs_id(ferry, hub):
    assert ferry.id == hub.get(namespace("kube-system"))["metadata"]["uid"]
    assert ferry.id in ferry.cli("install").stdout
    assert f"already {ferry.id}" in ferry.cli("install", "--hub-id=other", expect=1).stderr


def test_join_makes_an_identity_and_repeating_it_changes_nothing(ferry, hub, spare, third):
    cluster_id = spare.get(namespace("kube-system"))["metadata"]["uid"]
    status = hub.get(third)["status"]
    assert (status["clusterID"], status["version"]) == (cluster_id, spare.client.version())
    assert ferry.stored("third").user != spare.client.kubeconfig.user
    assert Client(ferry.stored("third"), "third").get(Key("third", NAMESPACES, "", "default"))
    # The search for ownerless copies writes to the status soon after a join.
    ferry.await_searches()
    before = [hub.get(third), hub.get(THIRD_SECRET), len(identity(spare))]
    ferry.cli("join", "third", "--member-context=spare")
    assert [hub.get(third), hub.get(THIRD_SECRET), 3] == before


def test_join_and_unjoin_need_no_worker(ferry, hub, spare):
    with ferry.stopped():
        ferry.cli("join", "third", "--member-context=spare", "--use-credentials", "--label=a=b")
        assert hub.get(THIRD)["metadata"]["labels"] == {"a": "b"}
        assert ferry.stored("third").user == spare.client.kubeconfig.user
        assert identity(spare) == []
        ferry.cli("unjoin", "third")
        assert [hub.get(THIRD), hub.get(THIRD_SECRET)] == [None, None]


def test_unjoin_leaves_the_copies_and_a_new_join_finds_them(ferry, hub, spare, third, ns):
    kept, deleted = configmap(ns, "kept"), configmap(ns, "deleted")
    policy = propagation(ns, CONFIGMAPS, placement={"clusterSelector": {}})
    ferry.place(policy, kept, deleted)
    before = spare.get(kept)
    ferry.cli("unjoin", "third")
    assert identity(spare) == []
    hub.awaits(policy, lambda live: live["status"]["footprint"]["clusters"] == ["eu", "us"])
    hub.delete(deleted)
    ferry.resync()
    assert spare.get(deleted)
    ferry.cli("join", "third", "--member-context=spare")
    spare.loses(deleted)
    ferry.cli("status", "--wait")
    assert spare.get(kept) == before


def test_unjoin_withdraw_removes_that_clusters_copies_only(ferry, eu, spare, third, ns):
    source = configmap(ns)
    ferry.place(propagation(ns, CONFIGMAPS, clusters=["eu", "third"]), source)
    ferry.cli("unjoin", "third", "--withdraw")
    assert (spare.get(source), identity(spare)) == (None, [])
    assert eu.get(source)


def test_unjoin_with_only_the_stored_credentials_revokes_them(ferry, hub, spare, third):
    hub.patch(THIRD_SECRET, {"metadata": {"annotations": {"kubeferry.dev/joined-from": "gone"}}})
    ferry.cli("unjoin", "third")
    left = identity(spare)
    assert [obj["metadata"]["ownerReferences"][0]["kind"] for obj in left] == ["ClusterRole"] * 2
    for obj in left:
        spare.delete(obj)


@pytest.fixture
def link(ferry, hub, spare):
    """The only way to the cluster `third`."""
    only = Proxy(spare.client.kubeconfig.server)
    ferry.cli("join", "third", "--member-context=spare", "--use-credentials", "--server", only.url)
    hub.patch(THIRD_SECRET, {"metadata": {"annotations": {"kubeferry.dev/joined-from": "gone"}}})
    return only


def test_unjoin_force_continues_if_the_member_is_lost_meanwhile(ferry, hub, spare, link, ns):
    source = configmap(ns)
    ferry.place(propagation(ns, CONFIGMAPS, clusters=["third"]), source)
    with ferry.stopped("worker"), ThreadPoolExecutor() as pool:
        unjoined = pool.submit(
            ferry.cli, "unjoin", "third", "--withdraw", "--force", "--timeout=90"
        )
        hub.awaits(THIRD, lambda live: live["metadata"]["deletionTimestamp"])
        link.close()
        assert "third could not be reached" in unjoined.result().stderr
    assert not hub.get(THIRD)
    assert spare.get(source)


def test_wait_does_not_pass_on_a_member_whose_loss_is_not_noticed_yet(ferry, hub, spare, link, ns):
    ferry.edit(THIRD, health={"intervalSeconds": 3600, "failureThreshold": 100})
    source, policy = configmap(ns), propagation(ns, CONFIGMAPS, clusters=["third"])
    ferry.place(policy, source)
    link.silence_open_connections()
    link.refuse_new_connections()
    spare.delete(source)
    ferry.gate(policy, expect=1, timeout=4)
    eventually(lambda: "third" in condition(hub.get(policy), "Ready")["message"])
    ferry.cli("unjoin", "third", "--force")
    link.close()


def test_drain_and_unjoin_with_a_member_that_is_lost(ferry, hub, eu, link, ns):
    ferry.edit(THIRD, health={"failureThreshold": 1})
    web = deployment(ns, replicas=2)
    policy = propagation(ns, named(web), clusters=["eu", "third"], split=[{}], health=ANY_HEALTH)
    ferry.place(policy, web)
    ferry.edit(THIRD, suspend=True)
    assert "stay, as third is suspended" in ferry.cli("drain", "third").stdout
    link.close()
    ferry.edit(THIRD, suspend=False)
    assert "deployments.apps" in ferry.cli("drain", "third").stdout
    eventually(lambda: "may still run" in ferry.cli("drain", "third").stdout)
    eu.awaits(web, lambda copy: copy["spec"]["replicas"] == 2)
    assert "may still run" in ferry.cli("drain", "third", "--wait", "--timeout=1", expect=1).stderr
    ferry.cli("unjoin", "third", "--withdraw", "--force")
    assert not hub.get(THIRD)


def test_a_dead_member_is_waited_for_until_unjoin_force(ferry, hub, spare, link, ns):
    ferry.edit(THIRD, deletionPolicy="Delete", health={"failureThreshold": 1})
    source, policy = configmap(ns), propagation(ns, CONFIGMAPS, clusters=["third"])
    ferry.place(policy, source)
    link.close()
    hub.delete(policy)
    eventually(lambda: "third is not ready" in ferry.reports(policy, "Withdrawing")["message"])
    hub.delete(THIRD)
    message = ferry.reports(THIRD, "Withdrawing")["message"]
    assert f"Propagation/{ns}/policy" in message
    assert "cannot reach third" in message
    assert "--force" in ferry.cli("unjoin", "third", "--withdraw", expect=1).stderr
    ferry.cli("unjoin", "third", "--withdraw", "--force")
    hub.loses(policy)
    assert not hub.get(THIRD)
    assert spare.get(source)


def test_a_token_that_is_due_is_renewed_and_used(ferry, hub, spare, third, ns):
    before, annotation = ferry.stored("third").user["token"], "kubeferry.dev/renew-after"
    due = hub.get(THIRD_SECRET)["metadata"]["annotations"][annotation]
    hub.patch(THIRD_SECRET, {"metadata": {"annotations": {annotation: "2020-01-01T00:00:00Z"}}})
    eventually(lambda: ferry.stored("third").user["token"] != before)
    assert hub.get(THIRD_SECRET)["metadata"]["annotations"][annotation] >= due
    ferry.place(propagation(ns, CONFIGMAPS, clusters=["third"]), configmap(ns))
    claims = json.loads(
        base64.urlsafe_b64decode(ferry.stored("third").user["token"].split(".")[1] + "==")
    )
    used = spare.requests()[-1]["user"]["extra"]["authentication.kubernetes.io/credential-id"]
    assert used == [f"JTI={claims['jti']}"]


def test_credentials_that_stop_working_are_reported_and_new_ones_picked_up(
    ferry, hub, spare, third, ns
):
    source, good = configmap(ns), ferry.stored("third")
    ferry.place(propagation(ns, CONFIGMAPS, clusters=["third"]), source)
    store(hub, Kubeconfig(good.cluster, {"token": "expired-token"}).document())
    ferry.reports(third, "Unauthorized")
    hub.patch(source, {"data": {"k": "new"}})
    store(hub, good.document())
    spare.awaits(source, lambda copy: copy["data"] == {"k": "new"})


def test_credentials_that_lead_to_another_cluster_are_not_used(ferry, hub, eu, third, ns):
    source, policy = configmap(ns), propagation(ns, CONFIGMAPS, clusters=["third"])
    ferry.place(policy, source)
    store(hub, eu.client.kubeconfig.document())
    ferry.reports(third, "ClusterIDChanged")
    hub.patch(source, {"data": {"k": "new"}})
    ferry.reports(policy, "ClusterNotReady")
    assert not eu.get(source)


@pytest.mark.parametrize(
    ("user", "named"),
    [
        ({"exec": {"command": "get-token"}}, "KUBEFERRY_ALLOWED_EXEC_COMMANDS"),
        ({"tokenFile": "token"}, "uses tokenFile"),
        ({"client-certificate-data": "AAAA", "client-key-data": "AAAA"}, "is unusable"),
    ],
)
def test_an_unusable_stored_kubeconfig_is_named(ferry, hub, third, user, named):
    store(hub, Kubeconfig(ferry.stored("third").cluster, user).document())
    assert named in ferry.reports(third, "BadCredentials")["message"]


def test_a_secret_that_join_did_not_make_is_never_replaced_or_deleted(ferry, hub, spare):
    document = yaml.safe_dump(spare.client.kubeconfig.document())
    theirs = hub.create(secret(SYSTEM, "third", {"kubeconfig": document}))
    assert "not made by" in ferry.cli("join", "third", "--member-context=spare", expect=1).stderr
    hub.create(THIRD)
    assert ferry.reports(THIRD, "Reachable")["clusterID"]
    ferry.cli("unjoin", "third")
    assert hub.get(theirs) == theirs
    hub.delete(theirs)


def test_allowed_namespaces_restrict_namespaced_policies_only(ferry, spare, third, ns):
    ferry.edit(third, allowedNamespaces=["other"])
    source = configmap(ns)
    by_name = propagation(ns, CONFIGMAPS, clusters=["third"])
    ferry.place(by_name, source, reason="NamespaceNotAllowed")
    by_label = propagation(ns, CONFIGMAPS, name="all", placement={"clusterSelector": {}})
    assert "allowedNamespaces of third" in ferry.place(by_label)["warnings"][0]
    assert not spare.get(source)
    ferry.place(propagation("", CONFIGMAPS | {"namespace": ns}, name=ns, clusters=["third"]))
    assert spare.get(source)


def test_pings_go_on_and_write_nothing(ferry, eu, quiet):
    def pings():
        return sum("/leases/kubeferry-" in each["requestURI"] for each in eu.requests())

    with quiet():
        before = pings()
        eventually(lambda: pings() >= before + 2)
