"""kubeferry, installed on one hub of a sandbox, with its real processes."""

import base64
import json
import os
import signal
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import yaml
from click.testing import CliRunner
from redis import Redis

from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.settings import Settings
from kubeferry.apis.tasks import RESYNC
from kubeferry.app import open_store
from kubeferry.cli.main import kubeferry
from kubeferry.clusters.advertisement import Advertisement
from kubeferry.core.keys import GVR, Key
from kubeferry.core.ports import free_port
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.sandbox import binaries
from kubeferry.state.broker import create_app
from kubeferry.state.queue.receipts import read_receipt
from kubeferry.state.queue.workqueue import WorkQueue
from tests.support import objects
from tests.support.waiting import PATIENCE, eventually

KUBEFERRY = [sys.executable, "-P", "-m", "kubeferry"]
RBAC = "rbac.authorization.k8s.io/v1"
CORE_PROCESSES = ("watch", "worker")


def clean_environment():
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("KUBE") or name == "KUBEFERRY_SANDBOX_BINARIES"
    }


def condition(obj, name="Ready"):
    found = {each["type"]: each for each in obj["status"]["conditions"]}[name]
    assert found["observedGeneration"] == obj["metadata"]["generation"]
    return found


class Installation:
    def __init__(self, sandbox, hub, database=0):
        self.sandbox, self.hub = sandbox, hub
        self.flower_address = f"127.0.0.1:{free_port()}"
        self.redis_url = f"{sandbox.redis_url[:-1]}{database}"
        self.environment = clean_environment() | {
            "KUBECONFIG": str(sandbox.kubeconfig),
            "KUBEFERRY_CONTEXT": hub.name,
            "KUBEFERRY_REDIS_URL": self.redis_url,
            "KUBEFERRY_FLOWER_ADDRESS": self.flower_address,
            "KUBEFERRY_SERVER_ADDRESS": f"127.0.0.1:{free_port()}",
            "KUBEFERRY_REQUEST_TIMEOUT_SECONDS": "4",
            "KUBEFERRY_LEASE_SECONDS": "4",
        }
        self.redis = Redis.from_url(self.redis_url)
        settings = Settings(redis_url=self.redis_url)
        self.celery = create_app(settings)
        self.store = open_store(settings, self.celery)
        self.queue = WorkQueue(self.store)
        self.running = {}
        self.cli("install")
        config = hub.get(objects.configmap("kubeferry-system", "kubeferry-hub"))
        self.id = config["data"]["id"]
        self._kubeconfig = self._make_account()

    def cli(self, *words, expect=0, input=None):
        """In this process: starting Python for each of some 200 commands would take minutes."""
        environment = dict.fromkeys(os.environ.keys() - self.environment.keys()) | self.environment
        # Unlike a worker, a command does not try again, so it keeps the longer default.
        environment["KUBEFERRY_REQUEST_TIMEOUT_SECONDS"] = None
        runner = CliRunner(env=environment, catch_exceptions=False)
        done = runner.invoke(kubeferry, list(map(str, words)), input)
        assert done.exit_code == expect, done.output
        return done

    def kubectl(self, *words, input=None):
        """The real one, on the hub."""
        flags = [f"--context={self.hub.name}", f"--cache-dir={self.sandbox.folder}/kubectl"]
        command = [binaries.find("kubectl"), *flags, *words]
        return subprocess.check_output(command, env=self.environment, input=input, text=True)

    def start(self, *names, **settings):
        """`worker2` is a second worker."""
        extra = {f"KUBEFERRY_{name.upper()}": str(value) for name, value in settings.items()}
        own = {"KUBECONFIG": str(self._kubeconfig), "KUBEFERRY_CONTEXT": ""}
        for name in names:
            command = [*KUBEFERRY, name.rstrip("0123456789")]
            self.running[name] = self.sandbox.processes.start(
                f"{self.hub.name}-{name}", command, self.environment | own | extra
            )

    @property
    def server_url(self):
        """The advertised URL, or "". A test's own `serve` must keep it, as other tests use it."""
        advertised = Advertisement.read(self.hub.client)
        return advertised.url if advertised else ""

    def stop(self, *names, how=signal.SIGTERM):
        for name in names:
            del self.running[name]
        return self.sandbox.processes.stop(*(f"{self.hub.name}-{name}" for name in names), how=how)

    @contextmanager
    def stopped(self, *names, how=signal.SIGTERM):
        names = names or CORE_PROCESSES
        self.stop(*names, how=how)
        try:
            yield
        finally:
            self.start(*names)

    @contextmanager
    def configured(self, **settings):
        with self.stopped():
            self.start(*CORE_PROCESSES, **settings)
            try:
                yield
            finally:
                self.stop(*CORE_PROCESSES)

    def logs(self, name="*"):
        paths = self.sandbox.folder.glob(f"{self.hub.name}-{name}.log")
        theirs = ("apiserver", "controller-manager", "scheduler")
        return "".join(path.read_text() for path in paths if not path.stem.endswith(theirs))

    def reports(self, obj, reason, name="Ready"):
        """Wait for this reason on the object's present generation. Returns its status."""
        live = self.hub.awaits(obj, lambda live: condition(live, name)["reason"] == reason)
        return live["status"] | condition(live, name)

    def gate(self, policy, *flags, expect=0, timeout=PATIENCE):
        """Runs `wait`, with no Redis within reach."""
        metadata = policy["metadata"]
        words = [f"{policy['kind']}/{metadata['name']}", "-n", metadata.get("namespace", "")]
        flags += ("--timeout", timeout, f"--redis-url=redis://127.0.0.1:{free_port()}/0")
        return self.cli("wait", *words, *flags, expect=expect)

    def place(self, policy, *sources, reason="Synced"):
        for obj in (*sources, policy):
            self.hub.create(obj)
        return self.reports(policy, reason)

    def edit(self, policy, **spec):
        self.hub.patch(policy, {"spec": spec})

    @contextmanager
    def restoring(self, *shared):
        """Undoes the block's edits to the specs of these objects on the hub."""
        before = [self.hub.get(each) for each in shared]
        try:
            yield
        finally:
            for each in before:
                if self.hub.get(each)["spec"] != each["spec"]:
                    self.hub.patch(each, [objects.replace_op("/spec", each["spec"])])

    def stored(self, name):
        """The kubeconfig that this hub holds for a cluster."""
        secret = self.hub.get(objects.secret("kubeferry-system", name))
        return Kubeconfig.from_stored(base64.b64decode(secret["data"]["kubeconfig"]), name, ())

    def told(self, obj, reason):
        """Wait for an Event with this reason on the object. Returns its message."""
        (event,) = eventually(lambda: [e for e in self.events(obj) if e["reason"] == reason])
        return event["message"]

    def events(self, obj):
        uid = (self.hub.get(obj) or obj)["metadata"]["uid"]
        namespace = obj["metadata"].get("namespace", "default")
        found = self.hub.list(objects.manifest("v1", "Event", namespace, ""))
        return [each for each in found if each["involvedObject"].get("uid") == uid]

    def resync(self, **filters):
        """Everything has been looked at again when this returns."""
        # A busy machine can exceed the tests' short request timeout, and a user would try again.
        for _ in range(3):
            task_id = self.store.send(RESYNC, filters)
            succeeded, summary = eventually(partial(read_receipt, self.store, task_id))
            if succeeded or "no answer in time" not in summary:
                break
        assert succeeded, summary
        eventually(self.is_idle)

    def ownerless(self, policy):
        """By cluster: how many of the policy's copies `status` shows as ownerless."""
        ref = f"{policy['kind']}/{policy['metadata']['namespace']}/{policy['metadata']['name']}"
        strays = json.loads(self.cli("status", "-o", "json").stdout)["strays"]
        return {each["cluster"]: each["copies"] for each in strays if each["policy"] == ref}

    def await_searches(self):
        """Waits until each Ready cluster's status has the result of a search."""
        for cluster in self.hub.list({"apiVersion": objects.API, "kind": "RemoteCluster"}):
            if Cluster(cluster).is_ready and not cluster["spec"].get("suspend"):
                self.hub.awaits(cluster, lambda live: live["status"]["ownerless"])

    def show_tasks_in_flower(self):
        """Flower would switch a new worker's events on within seconds."""
        self.resync(namespace="nowhere")
        assert self.celery.control.enable_events(reply=True, limit=1, timeout=PATIENCE)
        eventually(lambda: self.flower("/api/tasks") is not None)

    def is_idle(self):
        depth = self.queue.depth()
        return depth.live + depth.bulk + depth.running == 0

    def flower(self, path, body=None):
        return json.loads(self.flower_page(path, body))

    def flower_page(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        url = f"http://{self.flower_address}{path}"
        try:
            with urllib.request.urlopen(url, data, timeout=10) as reply:
                return reply.read().decode()
        except OSError as error:
            raise AssertionError(f"Flower: {error}") from None

    def grant(self, name, groups, verbs=("*",)):
        """The processes' rights on the hub, by API group, so that a test can take some away."""
        rules = [{"apiGroups": list(groups), "resources": ["*"], "verbs": list(verbs)}]
        role = objects.manifest(RBAC, "ClusterRole", "", name, rules=rules)
        if self.hub.get(role):
            self.hub.patch(role, {"rules": rules})
            return
        self.hub.create(role)
        subject = {"kind": "ServiceAccount", "namespace": "kubeferry-system", "name": "kubeferry"}
        reference = {"apiGroup": RBAC.split("/")[0], "kind": "ClusterRole", "name": name}
        binding = {"subjects": [subject], "roleRef": reference}
        self.hub.create(objects.manifest(RBAC, "ClusterRoleBinding", "", name, **binding))

    def as_user(self, namespace, rules, folder):
        """The flags with which a command has only these rights, in one namespace."""
        account = self.hub.create(objects.manifest("v1", "ServiceAccount", namespace, "user"))
        self.hub.create(objects.manifest(RBAC, "Role", namespace, "user", rules=rules))
        binding = {"subjects": [{"kind": "ServiceAccount", "name": "user"}]}
        binding["roleRef"] = {"kind": "Role", "name": "user"}
        self.hub.create(objects.manifest(RBAC, "RoleBinding", namespace, "user", **binding))
        token = self.hub.client.request_token(self.hub.key(account), 600)["token"]
        kubeconfig = replace(self.hub.client.kubeconfig, user={"token": token})
        (folder / "kubeconfig").write_text(yaml.safe_dump(kubeconfig.document()))
        return f"--kubeconfig={folder / 'kubeconfig'}", "--context="

    def remove_policies(self, kinds):
        policies = [
            each
            for kind in kinds
            for each in self.hub.list({"apiVersion": objects.API, "kind": kind})
        ]
        for policy in policies:
            self.hub.delete(policy)
        for policy in policies:
            if (self.hub.get(policy) or {}).get("spec", {}).get("suspend"):
                self.edit(policy, suspend=False)
            self.hub.loses(policy)
        eventually(self.is_idle)

    def _make_account(self):
        self.hub.create(objects.manifest("v1", "ServiceAccount", "kubeferry-system", "kubeferry"))
        suffixed = ("rbac.authorization", "apiextensions", "apiregistration", "networking")
        suffixed += ("discovery", "coordination", "storage", "scheduling")
        groups = ["", "apps", "batch", "kubeferry.dev", "core.kubefed.io", "types.kubefed.io"]
        groups += ["scheduling.kubefed.io"]
        groups += [f"{each}.k8s.io" for each in suffixed]
        self.grant("kubeferry", groups)
        key = Key("", GVR("", "v1", "serviceaccounts"), "kubeferry-system", "kubeferry")
        token = self.hub.client.request_token(key, 86400)["token"]
        path = self.sandbox.folder / f"{self.hub.name}-account.kubeconfig"
        kubeconfig = replace(self.hub.client.kubeconfig, user={"token": token})
        path.write_text(yaml.safe_dump(kubeconfig.document()))
        return path
