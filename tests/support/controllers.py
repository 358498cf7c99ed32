"""The real handlers, queue and controllers, in one thread, between clusters in memory.

    controllers.hub.add(source)
    controllers.hub.add(policy)
    controllers.run()
    assert controllers.eu.get(source)

Time passes only in `run`. The Redis is fakeredis, because its timers follow the patched clock.
"""

import json
import time
from collections import deque
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

from kubeferry import app
from kubeferry.apis import remotecluster
from kubeferry.apis.remotecluster import REMOTE_CLUSTER
from kubeferry.apis.settings import Settings
from kubeferry.apis.tasks import CHECK_JOBS, CHECK_QUERY, FETCH, NOTIFY, RENDER, ResyncArguments
from kubeferry.core.keys import GVR, HUB, SYSTEM_NAMESPACE, Key
from kubeferry.kube.client import Client
from kubeferry.kube.watch import Event
from kubeferry.state.store import Store
from scheduler.watches import wanted_watches
from tests.support import objects
from tests.support.fake_cluster import FakeCluster, resource_of
from tests.support.fake_redis import fake_redis
from workers.controllers.checks import jobs, query
from workers.controllers.cluster.health_check import publish
from workers.controllers.dispatch import Dispatcher
from workers.controllers.manifests import fetch, render
from workers.controllers.notifications import delivery
from workers.jobs import resync
from workers.runtime import background
from workers.runtime.reads import ReadLimiter, read_slots
from workers.runtime.timeouts import Timeouts

MEMBERS = ("eu", "us", "ap")
_WITHOUT_STATUS = ("ConfigMap", "Event", "Lease", "Secret")
_MOST_ROUNDS = 600
_BACKGROUND = {
    CHECK_QUERY: query.run,
    CHECK_JOBS: jobs.run,
    FETCH: fetch.run,
    RENDER: render.run,
    NOTIFY: delivery.run,
}


class Cluster(FakeCluster):
    """Adds what controllers rely on: the status subresource, finalizers and Leases."""

    def __init__(self, name):
        #: Counts the changes to its objects.
        self.edits = 0
        super().__init__(name)
        self.kinds["Lease"] = ("coordination.k8s.io/v1", True)
        self._is_status_write = False
        self.add(objects.namespace("shop"))

    def all(self, kind):
        return self._list(resource_of(kind), "", {"labelSelector": "", "fieldSelector": ""})

    @property
    def writes(self):
        return [each for each in self.requests if each.verb not in ("get", "list")]

    def remove(self, obj):
        self.edits += 1
        super().remove(obj)

    def start_deleting(self, obj, **metadata):
        self.edits += 1
        super().start_deleting(obj, **metadata)

    def _store(self, live, obj, dry_run=False):
        self.edits += 1
        return super()._store(live, obj, dry_run)

    def _resources(self, api_version):
        served = super()._resources(api_version)
        with_status = [each for each in served if each["kind"] not in _WITHOUT_STATUS]
        return served + [each | {"name": f"{each['name']}/status"} for each in with_status]

    def _answer(self, method, path, query, headers, body):
        if method == "POST" and path.endswith("/events"):
            # A real server takes an Event's type and namespace from the path.
            name, namespace = body["metadata"]["name"], path.split("/")[-2]
            body |= objects.manifest("v1", "Event", namespace, name)
        self._is_status_write = path.endswith("/status")
        return super()._answer(method, path.removesuffix("/status"), query, headers, body)

    def _write(self, verb, live, body, manager, dry_run):
        if self._is_status_write and verb == "update":
            body = live | {
                "metadata": live["metadata"] | body["metadata"],
                "status": body["status"],
            }
        obj = super()._write(verb, live, body, manager, dry_run)
        if "deletionTimestamp" in obj["metadata"] and not obj["metadata"].get("finalizers"):
            self.remove(obj)
        return obj


class Controllers:
    def __init__(self, monkeypatch, folder):
        self.clusters = {name: Cluster(name) for name in ("hub", *MEMBERS)}
        self.hub, self.eu, self.us, self.ap = self.clusters.values()
        #: The members whose Deployments do not become available.
        self.stalled = set()
        #: By image: `hangs`, `crashes`, or `works` for a Job whose Pod is running. Other Jobs
        #: succeed, and other Deployments are available.
        self.faults = {}
        #: The member and image of each Job that has been started.
        self.job_runs = []
        #: Each time that this function's result changes, the processes restart.
        self.restarts_when = lambda: None
        self.restart_count = 0
        #: By the name of a background task: the result of its last run.
        self.task_results = {}
        self._seconds = 0
        self._tasks = deque()
        self._redis = fake_redis(monkeypatch)
        self._settings = Settings(kubeconfig=str(folder / "hub"))
        (folder / "hub").write_text(_kubeconfig("hub"))
        self._patch(monkeypatch)
        self._install()
        #: Resources whose events are not delivered.
        self.unwatched = set()
        self.restart()

    def restart(self):
        """Starts new processes on an empty Redis."""
        self.restart_count += 1
        self._redis.flushall()
        self._tasks.clear()
        self._watches, self._polled = {}, None
        self._services = app.open_services(self._settings, SimpleNamespace(send_task=self._send))

    def set_reachable(self, name, is_reachable):
        """Records what a ping would find."""
        ready = {"type": "Ready", "status": str(is_reachable)}
        ready |= {} if is_reachable else {"reason": "Unreachable"}
        self.edit_cluster(name, {"status": {"conditions": [ready]}})

    def edit_cluster(self, name, patch):
        """Edits a RemoteCluster, and announces that as its controller would."""
        edited = self.hub.edit(objects.remote_cluster(name), patch)
        key = Key(HUB, REMOTE_CLUSTER.gvr, "", name)
        publish(self._services, key, remotecluster.Cluster(edited))
        self._services.queue.recover(name)

    @contextmanager
    def unjoined(self, name):
        """Afterwards the member joins again, with the ID that it has by then."""
        registration = objects.remote_cluster(name)
        key, status = REMOTE_CLUSTER.key(name), self.hub.get(registration)["status"]
        # A deletion is announced only for a cluster that has been announced.
        self.edit_cluster(name, {})
        self.hub.remove(registration)
        publish(self._services, key, None)
        self.run()
        yield
        status |= {"clusterID": self.clusters[name].id}
        joined = self.hub.add(registration | {"status": status})
        publish(self._services, key, remotecluster.Cluster(joined))
        self.run(20)

    def join_rebuilt(self, name, cluster_id="rebuilt"):
        """Replaces the member with an empty cluster, and joins that under the same name."""
        self.clusters[name].rebuild(cluster_id)
        self.edit_cluster(name, {"status": {"clusterID": cluster_id}})
        self.run(20)

    def run(self, seconds=5):
        """Lets time pass. By default, enough for a revision to be created after the last edit."""
        self._settle()
        for _ in range(10):
            self._seconds += seconds / 10
            self._services.queue.tick()
            self._services.background.tick()
            self._settle()

    def resync(self, **arguments):
        resync.run(self._services, ResyncArguments.from_call((), arguments))
        self._settle()

    def apply(self, *manifests):
        """Creates these on the hub, and runs."""
        for each in manifests:
            self.hub.add(each)
        self.run()

    def edit(self, obj, patch):
        """Edits an object on the hub, and runs."""
        self.hub.edit(obj, patch)
        self.run()

    def holders(self, obj):
        return [name for name in MEMBERS if self.clusters[name].get(obj)]

    def reason(self, policy):
        conditions = self.hub.get(policy)["status"]["conditions"]
        return next(each["reason"] for each in conditions if each["type"] == "Ready")

    def events(self, obj):
        """The reasons of the hub's Events about an object."""
        uid = self.hub.get(obj)["metadata"]["uid"]
        found = self.hub.all("Event")
        return [each["reason"] for each in found if each["involvedObject"].get("uid") == uid]

    def forget_requests(self):
        for cluster in self.clusters.values():
            cluster.requests.clear()

    def _patch(self, monkeypatch):
        for name in ("time", "monotonic"):
            start = getattr(time, name)()
            monkeypatch.setattr(time, name, lambda start=start: start + self._read_clock())
        monkeypatch.setattr(f"{Store.__module__}.connect", lambda _: self._redis)
        by_server = {_server(name): cluster for name, cluster in self.clusters.items()}
        monkeypatch.setattr(
            f"{Client.__module__}.Transport", lambda config, *_: by_server[config.server]
        )

    def _read_clock(self):
        """Each reading is a little later than the last, however fast the machine is."""
        self._seconds += 1e-5
        return self._seconds

    def _install(self):
        self.hub.add(objects.namespace(SYSTEM_NAMESPACE))
        self.hub.add(objects.configmap(SYSTEM_NAMESPACE, "kubeferry-hub", {"id": "this-hub"}))
        for kind, (api_version, _) in self.hub.kinds.items():
            if api_version == objects.API:
                self.hub.add(objects.crd("kubeferry.dev", kind))
        for name in MEMBERS:
            ready = {"type": "Ready", "status": "True"}
            status = {"clusterID": self.clusters[name].id, "conditions": [ready]}
            status["version"] = "v1.34.0"
            self.hub.add(objects.secret(SYSTEM_NAMESPACE, name, {"kubeconfig": _kubeconfig(name)}))
            self.hub.add(objects.remote_cluster(name) | {"status": status})

    def _send(self, task, kwargs, **_):
        """Tasks for RemoteClusters are dropped, so none is pinged and each stays Ready."""
        if task in _BACKGROUND:
            self._tasks.append(partial(self._run_in_background, task, kwargs["key"]))
        elif kwargs["gvr"] != str(REMOTE_CLUSTER.gvr):
            key = Key.parse(kwargs["cluster"], GVR.parse(kwargs["gvr"]), kwargs["name"])
            self._tasks.append(partial(self._reconcile, key))
        return SimpleNamespace(id="")

    def _settle(self):
        for _ in range(_MOST_ROUNDS):
            self._start_pods()
            # Polling is slow, so it is skipped while nothing has changed.
            state = (
                self._services.changes.version(),
                [each.edits for each in self.clusters.values()],
            )
            if state != self._polled:
                self._polled = state
                self._deliver_events()
            if not self._tasks:
                return
            before = self.restarts_when()
            self._tasks.popleft()()
            if self.restarts_when() != before:
                self.restart()
        raise AssertionError(f"the controllers never come to rest: {self._tasks}")

    def _start_pods(self):
        for name in MEMBERS:
            cluster = self.clusters[name]
            deployments = () if name in self.stalled else cluster.all("Deployment")
            for each in (*deployments, *cluster.all("Job")):
                image = objects.image_of(each)
                if each["kind"] == "Job" and "status" not in each:
                    self.job_runs.append((name, image))
                status = _STATUS_OF[each["kind"]](each, self.faults.get(image))
                if each.get("status") != status and not _has_finished(each):
                    cluster.edit(each, {"status": status}, "kube-controller-manager")

    def _deliver_events(self):
        wanted = wanted_watches(self._services.snapshot())
        self._watches = {
            name: self._watches.get(name) or _Watch(each.handler(self._services, each.scope))
            for name, each in wanted.items()
            if each.scope.gvr.resource in map(resource_of, self.hub.kinds)
            if each.scope.gvr.resource not in self.unwatched
        }
        for watch in self._watches.values():
            watch.poll()

    def _run_in_background(self, task, key):
        work = partial(_BACKGROUND[task], self._services, key)
        self.task_results[task] = background.run(self._services.background, 60, task, key, work)

    def _reconcile(self, key):
        """Unlike a worker, this lets an error through, so that the test shows its traceback."""
        queue = self._services.queue
        for request in queue.acquire_batch(key, 1):
            reads = ReadLimiter(request, read_slots(2), Timeouts())
            work = Dispatcher(self._services, [key]).reconcile(request, reads)
            reports = [*work.reports, *(job.run() for job in work.jobs)]
            queue.release_batch([(request, reports, ())])


class _Watch:
    """Gives a handler the differences between one list and the next."""

    def __init__(self, handler):
        self._handler, self._client = handler, handler.client()
        handler.list_all(self._client)
        self._seen = self._list()

    def poll(self):
        before, self._seen = self._seen, self._list()
        events = [Event("DELETED", obj) for uid, obj in before.items() if uid not in self._seen]
        events += [
            Event("MODIFIED", obj) for uid, obj in self._seen.items() if obj != before.get(uid)
        ]
        self._handler.handle_events(events)

    def _list(self):
        return {obj["metadata"]["uid"]: obj for obj in self._client.list(self._handler.scope)}


def _deployment_status(deployment, fault):
    replicas = deployment["spec"]["replicas"]
    stuck = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
    return {
        "observedGeneration": deployment["metadata"]["generation"],
        **dict.fromkeys(("replicas", "updatedReplicas"), replicas),
        **dict.fromkeys(("readyReplicas", "availableReplicas"), 0 if fault else replicas),
        "conditions": [stuck] if fault == "crashes" else [],
    }


def _job_status(_job, fault):
    ended = {"type": "Failed" if fault else "Complete", "status": "True"}
    is_active = fault in ("hangs", "works")
    conditions = [] if is_active else [ended]
    return {"active": int(is_active), "ready": int(fault == "works"), "conditions": conditions}


def _has_finished(obj):
    return obj["kind"] == "Job" and obj.get("status", {}).get("conditions")


_STATUS_OF = {"Deployment": _deployment_status, "Job": _job_status}


def _server(name):
    return f"https://{name}.invalid"


def _kubeconfig(name):
    return json.dumps(
        {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": {"server": _server(name)}}],
            "users": [{"name": name, "user": {"token": "token"}}],
        }
    )
