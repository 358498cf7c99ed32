"""Brings a policy's results up to date: renders each entry for each cluster that needs it.

If any entry fails on any cluster, all the earlier results stay. A cluster that cannot be read
delays no other.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from kubeferry.apis.remotecluster import Cluster
from kubeferry.core.hashing import digest
from kubeferry.sources.errors import FetchFailed, RenderFailed
from kubeferry.sources.fetched import Accesses, Polled
from kubeferry.sources.inputs import RemoteEntry, RenderRequest, cluster_inputs
from kubeferry.sources.members import Members, NotYet
from kubeferry.sources.outputs import ClusterFacts, EntryRenderer
from kubeferry.sources.results import ClusterResult, Output, Outputs, Results
from kubeferry.sources.stored import Failure
from kubeferry.sources.unjoined import for_registered
from kubeferry.sources.version import Version

_THREADS = 8
_MAX_DEPARTED_CLUSTERS = 1000


@dataclass(frozen=True)
class Update:
    results: Results
    failure: Failure | None
    #: By cluster: why it could not be rendered for.
    waiting: Mapping[str, str]


class _Failed(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def update(
    earlier: Results,
    request: RenderRequest,
    polled: Mapping[str, Polled],
    accesses: Accesses,
    members: Members,
    registered: Mapping[str, Cluster],
    now: float,
) -> Update:
    """`polled` is by `remote_id`. Generated values stay for all the `registered` clusters."""
    current = {name: each.installs for name, each in earlier.clusters.items() if each.outputs}
    earlier = replace(earlier, installs={**earlier.installs, **current})
    earlier = for_registered(earlier, registered, request.revisions)
    with ExitStack() as stack:

        def renderer_of(entry: RemoteEntry) -> EntryRenderer:
            return EntryRenderer(entry, accesses.of(members.policy, entry), members, now, stack)

        work = _Work(earlier, request, renderer_of)
        failure = work.render_current(polled)
        for revision_id, each in request.backfills.items():
            work.backfill(revision_id, each.entries, each.clusters)
        away = [*_without_outputs(earlier.installs, work.clusters).items()]
        installs = dict(away[-_MAX_DEPARTED_CLUSTERS:])
        results = replace(earlier, entries=work.entries, clusters=work.clusters, installs=installs)
        return Update(results, failure, work.waiting)


class _Work:
    def __init__(
        self,
        earlier: Results,
        request: RenderRequest,
        renderer_of: Callable[[RemoteEntry], EntryRenderer],
    ) -> None:
        self._request = request
        self._renderer_of = renderer_of
        self._renderers: dict[str, EntryRenderer] = {}
        self.entries = earlier.entries
        self.clusters = {name: self._trimmed(name, each) for name, each in earlier.clusters.items()}
        self.waiting: dict[str, str] = {}
        self._installs = _without_outputs(earlier.installs, self.clusters)

    def render_current(self, polled: Mapping[str, Polled]) -> Failure | None:
        """Returns the failure, if any. An origin that is down leaves its last version in use."""
        known = {each.remote_id: each.version for each in self.entries}
        entries, unreachable = [], None
        for each in self._request.entries:
            if not isinstance(found := polled[each.remote_id], Version):
                unreachable = unreachable or Failure(each.number, FetchFailed.reason, found)
            version = found if isinstance(found, Version) else known.get(each.remote_id)
            entries.append(replace(each, version=version))
        try:
            if unreachable and not all(each.version for each in entries):
                raise _Failed(unreachable)
            self._replace_outputs(entries)
        except _Failed as failed:
            self._add_new_clusters()
            return unreachable or failed.failure
        return unreachable

    def backfill(
        self, revision_id: str, entries: Sequence[RemoteEntry], names: Collection[str]
    ) -> None:
        lacking = [name for name in names if revision_id not in self._of(name).backfills]
        for name, (result, outputs) in self._render_or_wait(entries, lacking).items():
            self.clusters[name] = replace(
                result, backfills={**result.backfills, revision_id: outputs}
            )

    def _replace_outputs(self, entries: Sequence[RemoteEntry]) -> None:
        found = self._render(entries, self._request.clusters) if entries else {}
        numbers = [each.number for each in entries]
        for name, result in self.clusters.items():
            # A cluster that waits must not pass for having the new version.
            if name in self.waiting or list(result.outputs) != numbers:
                self.clusters[name] = replace(result, outputs={}, inputs="")
        self._store(entries, found)
        self.entries = [self._renderer(each).entry for each in entries]

    def _add_new_clusters(self) -> None:
        """Gives the last good version to the clusters that have been placed since."""
        new = [name for name in self._request.clusters if not self._of(name).outputs]
        self._store(self.entries, self._render_or_wait(self.entries, new))

    def _store(
        self, entries: Sequence[RemoteEntry], found: Mapping[str, tuple[ClusterResult, Outputs]]
    ) -> None:
        for name, (result, outputs) in found.items():
            inputs = cluster_inputs(entries, self._request.clusters[name])
            self.clusters[name] = replace(result, outputs=outputs, inputs=inputs)

    def _render_or_wait(
        self, entries: Sequence[RemoteEntry], names: Collection[str]
    ) -> dict[str, tuple[ClusterResult, Outputs]]:
        found: dict[str, tuple[ClusterResult, Outputs]] = {}
        for name in names if entries else ():
            try:
                found |= self._render(entries, [name])
            except _Failed as failed:
                self.waiting[name] = failed.failure.message
        return found

    def _render(
        self, entries: Sequence[RemoteEntry], names: Collection[str]
    ) -> dict[str, tuple[ClusterResult, Outputs]]:
        """Returns each cluster's record, with what has been learned of it, and its outputs."""
        renderers = [self._renderer(each) for each in entries]
        pool = ThreadPoolExecutor(_THREADS, "render")
        try:
            found = zip(
                names, pool.map(lambda it: self._render_for(it, renderers), names), strict=True
            )
            return {name: each for name, each in found if each}
        finally:
            pool.shutdown(cancel_futures=True)

    def _render_for(
        self, name: str, renderers: Sequence[EntryRenderer]
    ) -> tuple[ClusterResult, Outputs] | None:
        result, is_installed = self._of(name), name in self._request.installed
        cluster, outputs = self._request.clusters[name], {}
        facts = ClusterFacts(cluster, is_installed, result.memory, result.api_versions)
        facts.is_returning = bool(result.memory) and not (result.outputs or is_installed)
        # A cluster that returns is rendered as it was before, or it would start a release.
        facts.installs = self._installs.get(name, ())
        before = dict.fromkeys(self._request.upgrades.get(name, ()), Output(is_upgrade=True))
        before.update(result.outputs)
        try:
            for each in renderers:
                with _blaming(each.entry):
                    number = each.entry.number
                    outputs[number] = each.output(facts, before.get(number))
        except NotYet as error:
            self.waiting[name] = str(error)
            return None
        result = replace(result, memory=facts.memory, api_versions=facts.api_versions)
        return replace(result, cluster_id=cluster.id), outputs

    def _renderer(self, entry: RemoteEntry) -> EntryRenderer:
        slot = digest([entry.content_inputs, entry.remote_id, str(entry.version)])
        if slot not in self._renderers:
            with _blaming(entry):
                if entry.fault:
                    raise RenderFailed(entry.fault)
                self._renderers[slot] = self._renderer_of(entry)
        return self._renderers[slot]

    def _of(self, name: str) -> ClusterResult:
        return self.clusters.get(name) or ClusterResult()

    def _trimmed(self, name: str, result: ClusterResult) -> ClusterResult:
        """A cluster that has left keeps its generated values, because its volumes may remain."""
        request = self._request
        if name not in request.clusters and name not in request.departing:
            return ClusterResult(memory=result.memory, cluster_id=result.cluster_id)
        kept = {id: each for id, each in result.backfills.items() if id in request.revisions}
        return replace(result, backfills=kept)


def _without_outputs(
    installs: Mapping[str, Sequence[str]], clusters: Mapping[str, ClusterResult]
) -> dict[str, Sequence[str]]:
    """A cluster that has outputs needs no `installs`, because each output records its own mode."""
    rendered = {name for name, each in clusters.items() if each.outputs}
    return {name: each for name, each in installs.items() if each and name not in rendered}


@contextmanager
def _blaming(entry: RemoteEntry) -> Iterator[None]:
    try:
        yield
    except (FetchFailed, RenderFailed) as error:
        raise _Failed(Failure(entry.number, error.reason, str(error))) from None
