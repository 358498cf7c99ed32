"""The checks of `kubeferry check`. A check is skipped unless the one it depends on passed."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby

from kubeferry.apis.crds import crd
from kubeferry.apis.kinds import ready_condition
from kubeferry.apis.peering import Admission, may_cross_to_peer
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.settings import Settings
from kubeferry.app import open_store, registry
from kubeferry.clusters.hub import Hub, NotInstalled, cluster_id, connect_hub
from kubeferry.clusters.permissions import READ, WRITE, Right, lacking, rights
from kubeferry.clusters.team_roles import unguarded_roles
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import CRDS, HUB, Key, Object
from kubeferry.core.words import some
from kubeferry.engine.snapshot.loading import read_snapshot
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet import origins
from kubeferry.fleet.kubelet_check import KubeletCheck
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Unreachable
from kubeferry.state import plugins
from kubeferry.state.broker import create_app
from kubeferry.state.owner import check_owner
from kubeferry.state.queue import inspection
from kubeferry.telemetry.redaction import mask

OK, FAILED, SKIPPED = "ok", "failed", "skipped"

_OLDEST_REDIS = (6, 2)
_PING_SECONDS = 3
_AGENT_ADVICE = "read the agent's log there, and check that `serve` runs at the advertised URL"
_START_ADVICE = "start `kubeferry {}` or `kubeferry run` with this KUBEFERRY_REDIS_URL"


@dataclass(frozen=True)
class Finding:
    check: str
    result: str
    message: str


def run(settings: Settings) -> Iterator[Finding]:
    checks = _Checks(settings)
    yield (hub := _try("hub", checks.hub, "check --kubeconfig and --context"))
    yield (crds := _try("CRDs", checks.crds, "check your rights on the hub", after=hub))
    with suppress(KubeferryError):
        yield from checks.roles() if crds.result == OK else ()
    yield (redis := _try("Redis", partial(checks.redis, knows_hub=hub.result == OK)))
    yield _try("worker", checks.worker, after=redis)
    yield _try("watch", checks.watch, after=redis)
    for each in registry().plugins:
        yield Finding(
            f"plug-in {each.name}", FAILED if each.error else OK, each.error or "it loads"
        )
    with suppress(KubeferryError):
        yield from checks.plugins() if redis.result == OK else ()
    cause = hub if hub.result != OK else crds
    yield (listed := _try("clusters", checks.clusters, "check your rights on the hub", after=cause))
    if listed.result == OK:
        with ThreadPoolExecutor(8) as pool:
            yield from pool.map(checks.cluster, sorted(checks.snapshot.clusters))
        yield from checks.manifests()
        with suppress(KubeferryError):
            yield from checks.kubelet_api()


def _try(
    name: str, check: Callable[[], str], advice: str = "", after: Finding | None = None
) -> Finding:
    """Runs one check, unless the check `after` did not pass.

    An error's message gives its advice after a semicolon. If it has none, `advice` is added.
    """
    if after and after.result != OK:
        return Finding(name, SKIPPED, f"it needs the {after.check} check to pass")
    try:
        return Finding(name, OK, check())
    except KubeferryError as error:
        cause = mask(str(error))
        needs_advice = advice and "; " not in cause
        return Finding(name, FAILED, f"{cause}; {advice}" if needs_advice else cause)


class _Checks:
    """Each check returns a message if it passes, and raises KubeferryError if it fails."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._app = create_app(settings)
        self._store = open_store(settings, self._app)

    @cached_property
    def _client(self) -> Client:
        return connect_hub(self._settings)

    @cached_property
    def snapshot(self) -> Snapshot:
        return read_snapshot(self._client, self._settings, registry())

    def hub(self) -> str:
        # Reading the cluster's ID tests the credentials. Reading the version needs none.
        cluster_id(self._client)
        return f"Kubernetes {self._client.version()} at {mask(self._client.kubeconfig.server)}"

    def crds(self) -> str:
        kinds = registry().installed_kinds
        found = {kind: self._client.get(Key(HUB, CRDS, "", kind.gvr.type)) for kind in kinds}
        if not any(found.values()):
            raise NotInstalled
        outdated = [k.name for k, live in found.items() if _schemas(live or {}) != _schemas(crd(k))]
        if outdated:
            raise KubeferryError(
                f"missing, or from another release: {', '.join(outdated)}; "
                "run `kubeferry install`, or upgrade the chart"
            )
        try:
            return f"all {len(kinds)} are current, and the hub's ID is {Hub.read(self._client).id}"
        except NotInstalled:
            raise KubeferryError("the hub has no ID yet; run `kubeferry install`") from None

    def roles(self) -> Iterator[Finding]:
        if names := unguarded_roles(self._client):
            message = (
                f"{' and '.join(names)} may be able to edit policies, as the admission policy "
                "is missing or changed; run `kubeferry install`, or upgrade the chart"
            )
            yield Finding("roles", FAILED, message)

    def redis(self, knows_hub: bool) -> str:
        facts = inspection.server_facts(self._store)
        version, policy = str(facts.get("redis_version", "")), facts.get("maxmemory_policy")
        if version and tuple(map(int, re.findall(r"\d+", version))) < _OLDEST_REDIS:
            raise KubeferryError(f"version {version} is too old; use 6.2 or later")
        if facts.get("maxmemory") and str(policy).startswith("allkeys"):
            raise KubeferryError(f"it may evict keys ({policy}); set maxmemory-policy noeviction")
        if facts.get("cluster_enabled"):
            raise KubeferryError("it is a Redis Cluster; use a single master, or Sentinel")
        inspection.try_a_script(self._store)
        if knows_hub:
            check_owner(self._store, cluster_id(self._client))
        return f"{version or 'it answers'} at {mask(self._settings.redis_url)}"

    def worker(self) -> str:
        # Open a new connection, because one from Celery's pool may be stale.
        with self._store.session(), self._app.connection_for_write() as fresh:
            answers = self._app.control.ping(timeout=_PING_SECONDS, limit=1, connection=fresh)
        if not answers:
            raise KubeferryError(
                f"none answers in {_PING_SECONDS} s; {_START_ADVICE.format('worker')}"
            )
        return f"{next(iter(answers[0]))} answers"

    def watch(self) -> str:
        if not (alive := inspection.living_watches(self._store)):
            raise KubeferryError(f"none is running; {_START_ADVICE.format('watch')}")
        return f"{alive} running"

    def plugins(self) -> Iterator[Finding]:
        """Yields nothing if neither this command nor any process has a plug-in."""
        own = {each.name for each in registry().plugins if not each.error}
        running = [set(each) for each in plugins.running(self._store)]
        if uneven := own.union(*running) - own.intersection(*running):
            message = (
                f"not every process and command has {some(sorted(uneven))}; give all one image"
            )
            yield Finding("plug-ins", FAILED, message)
        elif own and running:
            yield Finding("plug-ins", OK, "every running process has the same")

    def clusters(self) -> str:
        count = len(self.snapshot.clusters)
        return f"{count} joined" if count else "none is joined yet; see `kubeferry join --help`"

    def manifests(self) -> Iterator[Finding]:
        """Uses the workers' reports, as only they know whether they have Helm and Landlock."""
        policies = [it for _, it in sorted(self.snapshot.policies.items()) if not it.suspended]
        fetched = [each for each in policies if origins.fetched_entries(each)]
        failures = {it.ref: why for it in fetched if (why := origins.failure(it.status))}
        for ref, why in failures.items():
            yield Finding(f"manifests of {ref}", FAILED, mask(why))
        if fetched and not failures:
            yield Finding("manifests", OK, "no worker reports a failed fetch or render")

    def kubelet_api(self) -> Iterator[Finding]:
        """Yields nothing if no policy makes virtual Nodes."""
        check = KubeletCheck(self.snapshot)
        if check.callers and not check.config.address:
            message = (
                "it is off, so `kubectl logs` and `exec` fail on virtual Nodes; "
                "give `serve` a --kubelet-address that the API servers can reach"
            )
            yield Finding("kubelet API", SKIPPED, message)
            return
        with ThreadPoolExecutor(8) as pool:
            yield from pool.map(
                lambda name: _try(f"kubelet API for {name}", partial(check.cluster, name)),
                sorted(check.callers),
            )

    def cluster(self, name: str) -> Finding:
        cluster = self.snapshot.clusters[name]
        advice = f"fix its Secret, or run `kubeferry join {name}` again"
        if cluster.has_agent:
            advice = _AGENT_ADVICE
        return _try(f"cluster {name}", partial(self._permissions, cluster), advice)

    def _permissions(self, cluster: Cluster) -> str:
        needed, ping = set(self._needed_rights(cluster)), ready_condition(cluster.obj)
        if cluster.has_agent and str(ping.get("reason")).startswith("Agent"):
            raise KubeferryError(ping["message"])
        try:
            missing = lacking(self.snapshot.clients.of(cluster.name), needed)
        except Unreachable as error:
            advice = "check its address and the network"
            if cluster.is_ready:
                advice = "a worker last found it Ready, so run this where the workers run"
            advice = _AGENT_ADVICE if cluster.has_agent else advice
            raise KubeferryError(f"{error}; {advice}") from None
        if missing:
            advice = f"grant that there, or run `kubeferry join {cluster.name}` again"
            advice = "ask its admin for a Replication of that type" if cluster.is_peer else advice
            raise KubeferryError(f"kubeferry may not {_in_words(missing)}; {advice}")
        if ping.get("status") == "False":
            raise KubeferryError(
                f"it answers here, but a worker says: {ping['message']}; "
                f"see `kubectl describe remotecluster {cluster.name}`"
            )
        allows = "allows all that the policies need" if needed else "no policy needs rights there"
        agent = f" through its agent ({cluster.agent.version})" if cluster.agent.version else ""
        return f"it answers{agent}, and {allows}{' (suspended)' if cluster.spec.suspend else ''}"

    def _needed_rights(self, cluster: Cluster) -> Iterator[Right]:
        for syncer in self.snapshot.syncers.values():
            copied = syncer.declared.footprint.on(cluster.name)
            if not cluster.is_peer:
                yield from rights(copied, WRITE)
            elif cluster.peering.remote_incoming == Admission.OPEN:
                crossing = filter(may_cross_to_peer, copied)
                yield from rights(crossing, WRITE, cluster.peering.remote_namespace)
            read = (
                s.gvr
                for s in (*syncer.declared.sources, *syncer.declared.secondary_watches)
                if s.cluster == cluster.name
            )
            yield from rights(read, READ)


def _schemas(stored_crd: Object) -> list[Object]:
    return [version.get("schema") for version in stored_crd.get("spec", {}).get("versions", ())]


def _in_words(missing: list[Right]) -> str:
    by_type = groupby(missing, lambda right: right.gvr.type)
    phrases = [f"{'/'.join(right.verb for right in each)} {name}" for name, each in by_type]
    more = f" (and {len(phrases) - 3} more)" if len(phrases) > 3 else ""
    return ", ".join(phrases[:3]) + more
