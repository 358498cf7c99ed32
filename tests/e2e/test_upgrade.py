"""The present code takes up all that an earlier release stored, and rewrites no copy.

Each folder of tests/fixtures was recorded from one release by `tests.support.recording`.
"""

import json
import re

import pytest

from tests.support import kubefed, objects, recorded_releases, stored
from tests.support.charts import MIGRATION, hook
from tests.support.installation import Installation
from tests.support.kube import Kube
from tests.support.objects import configmap, moved, offer
from tests.support.stored import POLICY_KINDS, status_of
from tests.support.waiting import eventually

RELEASES = ["568c255", "35b0c74"]
REDIS_DATABASE = 9

LEASE_CREATION = ("create", "/apis/coordination.k8s.io/v1/namespaces/kubeferry-system/leases")
STATUS_WRITE = re.compile(
    r"/apis/kubeferry\.dev/.*/status\b|/apis/core\.kubefed\.io/.*/federatedtypeconfigs/"
)
# Wording, times, the sandbox's Kubernetes version, and hashes may all differ.
MAY_DIFFER = {"message", "lastTransitionTime", "version", "revision", "digest"}


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
def clusters(sandbox, audited):
    with sandbox.extra_clusters(*stored.plans(audited)):
        yield [Kube(sandbox, name) for name in stored.CLUSTERS]
    stored.erase(sandbox)


@pytest.fixture
def edit():
    return lambda obj: obj


@pytest.fixture
def loaded(release, sandbox, clusters, edit):
    return stored.load(release, sandbox, clusters, edit)


@pytest.fixture
def upgraded(sandbox, clusters, loaded):
    """The present `install` has run, and the present processes have started on an empty Redis."""
    ferry = Installation(sandbox, clusters[0], REDIS_DATABASE)
    ferry.grant("kubeferry", ["*"])
    ferry.redis.flushdb()
    ferry.start("watch", "worker")
    yield ferry
    ferry.stop("watch", "worker")
    print(ferry.logs())
    assert "Traceback" not in ferry.logs()


def facts(value, path=""):
    """A status as flat paths and values. List items go by their type or name, if they have one."""
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        value = {it.get("type") or it.get("name") or str(at): it for at, it in enumerate(value)}
    if not isinstance(value, dict):
        return {path: value}
    inner = (facts(value[name], f"{path}/{name}") for name in value.keys() - MAY_DIFFER)
    return {name: fact for each in inner for name, fact in each.items()}


def awaits_recorded_status(hub, obj):
    """The present code may report more than the release did, but nothing different."""
    recorded = facts(status_of(obj))
    if stored.path_of(obj) == "Propagation/apps/hooked":
        # A hook that has run is no longer counted as a copy.
        recorded |= {"/clusters/eu/synced": 1, "/clusters/eu/healthy": 1}
    if stored.path_of(obj) == "Propagation/apps/rolled-back":
        # Healthy now describes the revision that runs.
        recorded |= {"/conditions/Healthy/status": "True", "/conditions/Healthy/reason": "Healthy"}

    def has_it():
        present = facts(status_of(hub.get(obj)))
        assert {name: present.get(name) for name in recorded} == recorded, stored.path_of(obj)
        return True

    eventually(has_it)


def awaits_new_revision(hub, policy):
    """The revision is a hash of UIDs, so a new one shows that the present code wrote the status."""
    recorded = status_of(policy)["revision"]
    hub.awaits(policy, lambda live: status_of(live)["revision"] != recorded)


def writes_but_for_status(cluster):
    """Nor do new Events count, or the creation of the Lease, which 568c255 did not have."""
    return [
        (verb, uri)
        for verb, uri in cluster.writes()
        if not STATUS_WRITE.match(uri) and (verb, uri.partition("?")[0]) != LEASE_CREATION
        if not (verb == "create" and "/events?" in uri)
    ]


def test_what_a_release_stored_is_taken_up_without_a_write_to_a_copy(upgraded, clusters, loaded):
    hub, member, peer, tenant = clusters
    policies = [obj for obj in loaded[hub.name] if obj["kind"] in POLICY_KINDS]
    others = [
        obj
        for obj in loaded[hub.name]
        if obj["kind"] == "RemoteCluster" or obj["apiVersion"] == kubefed.TYPES
    ]
    assert {obj["kind"] for obj in policies} == POLICY_KINDS

    for policy in policies:
        awaits_new_revision(hub, policy)
        awaits_recorded_status(hub, policy)
    upgraded.resync()
    for obj in policies + others:
        awaits_recorded_status(hub, obj)
    for policy in policies:
        recorded, current = (it["status"].get("rollout", {}) for it in (policy, hub.get(policy)))
        assert current.get("revision") == recorded.get("revision")
    assert all(cluster.requests() for cluster in clusters)
    recorded_names = {obj["metadata"]["name"] for obj in loaded[hub.name]}
    events = hub.list({"apiVersion": "v1", "kind": "Event"})
    events = [each for each in events if each["metadata"]["name"] not in recorded_names]
    # Loading gives each policy a new UID, so its health is assessed and announced again.
    assert {each["reason"] for each in events} <= {"Healthy"}
    written = [write for cluster in clusters for write in writes_but_for_status(cluster)]
    assert written == [], [f"{each['reason']}: {each['message']}" for each in events]

    # An edit reaches the recorded copy in each mode, and the audit logs do show such a write.
    web = configmap("shop", "web")
    regional = configmap("default", "regional")
    to_member = offer("example.com", "default", "eu", "to-eu")
    to_peer = offer("example.com", "kubeferry-peer-partner", "partner", "to-partner")
    hosted = moved(web, "team-app-34a54200")
    data, spec = {"data": {"k": "edited"}}, {"spec": {"cpu": "edited"}}
    edits = [
        (hub, web, data, member, web),
        (hub, regional, data, member, regional),
        (hub, moved(web, "burst"), data, member, moved(web, "burst-a11ce0")),
        (
            hub,
            kubefed.federated(moved(web, "store")),
            {"spec": {"template": data}},
            member,
            moved(web, "store"),
        ),
        (hub, to_member, spec, member, to_member),
        (hub, to_peer, spec, peer, moved(to_peer, "kubeferry-peer-home")),
        (tenant, moved(web, "app"), data, hub, hosted),
    ]
    for origin, source, change, destination, copy in edits:
        uid = destination.get(copy)["metadata"]["uid"]
        origin.patch(source, change)
        live = destination.awaits(copy, lambda live: "edited" in json.dumps(live))
        assert live["metadata"]["uid"] == uid
        eventually(lambda audited=destination: writes_but_for_status(audited))


def with_a_pause_and_no_hook(obj):
    """Derives two states that were not recorded.

    The finished hook has been deleted. The failed rollout is as 35b0c74 leaves it with `onFailure:
    Pause`. Its revision was refused, so the copies are the same as after the recorded rollback.
    """
    if stored.path_of(obj) == "Job/apps/migrate":
        return None
    if stored.path_of(obj) == "Propagation/apps/rolled-back":
        obj["spec"]["rollout"]["onFailure"] = "Pause"
        status, rollout = obj["status"], obj["status"]["rollout"]
        message = rollout["message"].replace("rolled back to 1", "paused")
        rollout |= {"phase": "Paused", "message": message}
        rollout["history"][-1]["outcome"] = "Paused"
        rollout["pins"][0] |= {"revision": 2, "rolledBack": False}
        status["clusters"][0] |= {"revision": 2, "synced": 0, "failed": 1}
        status["clusters"][0] |= {"healthy": 0, "degraded": 1}
        status["conditions"][0] |= {"reason": "Paused", "message": message}
    return obj


@pytest.mark.parametrize(("release", "edit"), [("35b0c74", with_a_pause_and_no_hook)])
def test_releases_carry_on_and_a_deleted_hook_is_not_run_again(upgraded, clusters, loaded):
    hub, member, *_ = clusters
    by_path = {stored.path_of(obj): obj for obj in loaded[hub.name]}
    hooked, paused = (by_path[f"Propagation/apps/{name}"] for name in ("hooked", "rolled-back"))
    waiting = by_path["ClusterPropagation/fanned-out"]
    refused, migrate = configmap("apps", "rolled-back"), hook("apps", "migrate", MIGRATION, 2)
    (recorded_copy,) = (it for it in loaded[member.name] if it["metadata"]["name"] == "rolled-back")

    for policy in (hooked, paused, waiting):
        awaits_new_revision(hub, policy)
    upgraded.resync()
    for policy, reason in ((hooked, "Synced"), (paused, "Paused"), (waiting, "AwaitingApproval")):
        upgraded.reports(policy, reason)
    # The paused revision is still sent, and still refused.
    written = writes_but_for_status(hub) + writes_but_for_status(member)
    assert [uri for _, uri in written if "/configmaps/rolled-back" not in uri] == []
    assert (member.get(refused), member.get(migrate)) == (recorded_copy, None)

    recorded_releases.approve(upgraded, waiting)
    assert hub.get(configmap("team-a", "fanned-out"))["data"] == {"k": "second"}

    recorded_releases.pack(upgraded, "rolled-back", refused | {"data": {"k": "fixed"}})
    recorded_releases.approve(upgraded, paused)
    assert member.get(refused)["data"] == hub.get(refused)["data"] == {"k": "fixed"}

    # The app counts as installed, so its next release is an upgrade.
    seed = hook("apps", "seed", "pre-install", weight=-1)
    recorded_releases.pack(upgraded, "hooked", seed, migrate, objects.secret("apps", "password"))
    member.awaits(migrate)
    assert not member.get(seed)
