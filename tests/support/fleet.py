"""A hub and two members in memory, and the one place where table tests assemble the engine.

    fleet = Fleet()
    fleet.add_policy()
    assert fleet.sync().outcome == "CREATE"

Unless a test says otherwise, the source is SOURCE, the policy is POLICY and the member is `eu`.
"""

from dataclasses import dataclass, replace
from types import SimpleNamespace
from unittest.mock import patch

from kubeferry import app
from kubeferry.apis.records import Outcome, Permits, Record, State
from kubeferry.apis.settings import Settings
from kubeferry.core.keys import GVR, HUB, SYSTEM_NAMESPACE, Key
from kubeferry.engine.changes import WriteOptions
from kubeferry.engine.destination import Destination
from kubeferry.engine.plan.plan import Plan
from kubeferry.engine.plan.reader import Reader
from kubeferry.engine.prune.inventory import Inventory
from kubeferry.engine.snapshot.loading import read_snapshot
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kube.client import Client
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.sdk.desired import FullCopy
from kubeferry.state.status.outcomes import CopyIssue
from kubeferry.state.status.store import StatusCounts
from tests.support import objects
from tests.support.fake_cluster import FakeCluster, resource_of
from workers.controllers.policy import prune_guard, selectors

HUB_ID = "this-hub"
SOURCE = objects.configmap("shop")
POLICY = objects.propagation("shop")
POLICY_REF = "Propagation/shop/policy"


def gvr_of(obj):
    return GVR.parse(f"{obj['apiVersion']}/{resource_of(obj['kind'])}")


def key_of(obj, cluster=HUB):
    return Key.of(cluster, gvr_of(obj), obj)


def ownership(source=SOURCE, policy=POLICY_REF, hub=HUB_ID):
    """The labels and annotations of a copy, as a merge patch."""
    annotations = {"kubeferry.dev/source": key_of(source).id, "kubeferry.dev/policy": policy}
    return {"metadata": {"labels": {"kubeferry.dev/hub": hub}, "annotations": annotations}}


def copy_of(source, **owner):
    return source | {"metadata": source["metadata"] | ownership(source, **owner)["metadata"]}


@dataclass(frozen=True)
class Synced:
    """What came of one source on one member."""

    #: The reason, if the copy has an issue. Otherwise the action, such as CREATE or NONE.
    outcome: str
    #: Of each request to the member, in order.
    verbs: list[str]
    result: object

    @property
    def writes(self):
        return [verb for verb in self.verbs if verb not in ("get", "list") and verb[-1] != "?"]

    @property
    def issue(self):
        return self.result.outcomes[self.result.policy]


class Fleet:
    def __init__(self, **settings):
        self.settings = Settings(**settings)
        self.clusters = {name: FakeCluster(name) for name in (HUB, "eu", "us")}
        self.hub, self.eu, self.us = self.clusters.values()
        #: These stand for Redis. By target: what is known of each copy, and which may be deleted.
        self.records, self.permits = {}, set()
        self.unreachable = set()
        self._scripts = {}
        self._clients = {name: _client(cluster) for name, cluster in self.clusters.items()}
        for cluster in self.clusters.values():
            cluster.add(objects.namespace("shop"))
        self.hub.add(objects.configmap(SYSTEM_NAMESPACE, "kubeferry-hub", {"id": HUB_ID}))
        for kind in ("Propagation", "ClusterPropagation", "RemoteCluster"):
            self.hub.add(objects.crd("kubeferry.dev", kind))
        self.hub.add(SOURCE)
        self.register("eu", self.eu.id)
        self.register("us", self.us.id)

    # Setting the scene.

    def register(self, name, cluster_id):
        status = {"clusterID": cluster_id, "conditions": [{"type": "Ready", "status": "True"}]}
        self.hub.add(objects.remote_cluster(name) | {"status": status})

    def edit_cluster(self, name="eu", **patch):
        self.hub.edit(objects.remote_cluster(name), patch)

    def unjoin(self, name="eu", deletion_policy="Delete"):
        self.edit_cluster(name, spec={"deletionPolicy": deletion_policy})
        self.hub.start_deleting(objects.remote_cluster(name))

    def add_policy(self, *resources, namespace="shop", clusters=("eu",), **spec):
        """A Propagation that already has its finalizer and footprint."""
        resources = resources or (objects.CONFIGMAPS,)
        policy = objects.propagation(namespace, *resources, clusters=clusters, **spec)
        policy["metadata"]["finalizers"] = ["kubeferry.dev/withdraw-copies"]
        footprint = {"types": [str(gvr_of(each)) for each in resources], "clusters": [*clusters]}
        self.hub.add(policy | {"status": {"footprint": footprint, "observedGeneration": 1}})
        return self.accept(policy)

    def accept(self, policy=POLICY, only_matching=False):
        """Records the policy's selectors as accepted, as its controller does."""
        snapshot = self.snapshot()
        syncer = next(
            each for each in snapshot.syncers.values() if each.policy.key == key_of(policy)
        )
        newly = selectors.matching(snapshot, syncer) if only_matching else syncer.new_selectors
        accepted = prune_guard.dump_accepted(
            selectors.accepted(syncer, newly), syncer.declared.manifests
        )
        self.hub.edit(policy, {"status": {"accepted": None}})
        return self.hub.edit(policy, {"status": {"accepted": accepted}})

    def edit_policy(self, **spec):
        """Makes an edit that the policy's controller then sees."""
        self.hub.edit(POLICY, {"spec": spec})
        self.accept(only_matching=True)

    def place(self, *clusters):
        self.edit_policy(placement={"clusters": [*clusters]})

    def script(self, name="policy", copy=None, also=(), declares=None, **answers):
        """Makes a Propagation's syncer ask for what only other modes do.

        `copy` sets fields of each FullCopy, and `also` is desired besides. `declares` sets fields
        of the declaration. Each further keyword names a syncer's method, and gives its result.
        """

        def desired(syncer, key, read):
            for each in PropagationSyncer.desired(syncer, key, read):
                yield replace(each, **copy) if copy and isinstance(each, FullCopy) else each
            yield from also

        methods = {method: lambda *_, answer=answer: answer for method, answer in answers.items()}
        methods["declare"] = lambda it: replace(PropagationSyncer.declare(it), **declares or {})
        assert all(hasattr(PropagationSyncer, method) for method in methods)
        self._scripts[name] = type(
            "Scripted", (PropagationSyncer,), {"desired": desired, **methods}
        )

    def know(self, source=SOURCE, cluster="eu"):
        """As after a listing has shown the source's copy."""
        self.records[key_of(source, cluster)] = Record()

    def lose_records(self):
        """As after Redis is lost and the copies are listed: each is known only to exist."""
        self.records = dict.fromkeys(self.records, Record())

    def notice_drift(self):
        """As after a watch event: no record vouches for its copy any more."""
        self.records = {key: replace(each, fingerprint="") for key, each in self.records.items()}

    # Running the engine.

    def snapshot(self):
        scripts = self._scripts

        class Scripted(Snapshot):
            def interpret(self, policy):
                # No controller runs here to take a cluster through the steps of a release.
                policy = replace(policy, skips_steps=True)
                syncer, scripted = super().interpret(policy), scripts.get(policy.key.name)
                return scripted(policy, syncer.context) if scripted else syncer

        connections = SimpleNamespace(
            verified=lambda cluster, _: self._clients[cluster.name], keep_only=lambda _: None
        )
        loaded = read_snapshot(self._clients[HUB], self.settings, app.registry(), connections)
        return Scripted(**vars(loaded))

    def plan(self, source=SOURCE, **options):
        snapshot = self.snapshot()
        return Plan(snapshot, key_of(source), Reader(snapshot, explains=True, **options))

    def sync(self, source=SOURCE, cluster="eu", plan=None, pruned=False, **options):
        """Carries out a plan on one member. Pass an earlier `plan` to act on stale reads."""
        plan, target = plan or self.plan(source), key_of(source, cluster)
        permitted = frozenset({cluster} if target in self.permits else ())
        permits = Permits(permitted, pruned=frozenset({cluster} if pruned else ()))
        write_options = WriteOptions(**{"permits": permits} | options)
        records = {target: self.records[target]} if target in self.records else {}
        requests = self.clusters[cluster].requests
        requests.clear()
        (result,) = Destination(plan, cluster, records).run(write_options)
        if not write_options.dry_run:
            self.records.pop(target, None)
            self.records |= {target: result.record} if result.record else {}
        issue = result.outcomes.get(result.policy)
        outcome = (issue and issue.reason) or result.change.action.name
        return Synced(outcome, [request.verb for request in requests], result)

    def permit(self, source=SOURCE, cluster="eu"):
        self.permits.add(key_of(source, cluster))

    def inventory(self):
        return Inventory(self.snapshot(), ("eu", "us"), self.unreachable)

    def run_prune_guard(self, waiting_on=("eu",), policy=POLICY_REF, held=None, is_steady=True):
        """`waiting_on`: the members where a copy without a source awaits the guard's decision.

        `held` names the held copies instead, as pairs of a source and a reason.
        """
        issues = [
            CopyIssue(name, key_of(source).id, Outcome(State.HELD, reason, "a worker's reason"))
            for name in waiting_on
            for source, reason in ([(SOURCE, "SourceGone")] if held is None else held)
        ]
        permits = SimpleNamespace(
            grant=lambda pairs, _kind: self.permits.update(target for _, target in pairs),
            are_granted=lambda pairs: [target in self.permits for _, target in pairs],
        )
        services = SimpleNamespace(
            queue=SimpleNamespace(unreachable_clusters=lambda: self.unreachable),
            index=SimpleNamespace(
                are_examined=lambda _: True, keep_changes=SimpleNamespace(read=lambda _: {})
            ),
            statuses=SimpleNamespace(
                held=lambda _: issues, is_steady=lambda *_: is_steady, forget_steady=lambda *_: None
            ),
            permits=permits,
        )
        copies = {(issue.cluster, State.HELD): 1 for issue in issues}
        counts = StatusCounts("", False, 0, 0, copies, issues, {})
        snapshot = self.snapshot()
        return prune_guard.judge(services, snapshot, snapshot.syncers[policy], counts)


def synced_fleet(source=SOURCE, **spec):
    """A fleet whose policy has placed a copy of `source` on `eu`."""
    fleet = Fleet()
    fleet.hub.add(source)
    fleet.add_policy(objects.type_of(source), **spec)
    assert fleet.sync(source).outcome == "CREATE"
    return fleet


def _client(cluster):
    with patch(f"{Client.__module__}.Transport", return_value=cluster):
        return Client(None, cluster.name)
