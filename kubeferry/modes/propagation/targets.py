"""Works out what each cluster is to run, and whether a window or a dependency may stop that."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from kubeferry.apis import marks
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.steps import Progress, Step
from kubeferry.core.hashing import digest
from kubeferry.modes.propagation.contents import Contents
from kubeferry.modes.propagation.procedure import Ordering
from kubeferry.modes.propagation.release import Release
from kubeferry.modes.propagation.types import PropagationSpec
from kubeferry.modes.propagation.waits import ClusterWaits
from kubeferry.releases.assignments import UNASSIGNED
from kubeferry.releases.target import Target
from kubeferry.sdk.checks import Checks


class Targets:
    def __init__(
        self,
        checks: Checks,
        spec: PropagationSpec,
        release: Release,
        waits: ClusterWaits,
        recorded: dict[str, Progress],
    ) -> None:
        """Updates those digests in `recorded` that stand for the same content in another form."""
        self._checks = checks
        self._release = release
        self._waits = waits
        self._recorded = recorded
        self._returning = release.returning
        self._ignored = [each.dump() for each in spec.ignore_fields]
        self._orderings: dict[int, Ordering] = {}
        request = marks.annotations(checks.policy.obj).get(marks.ROLLOUT_REQUEST, "")
        self._retry = retry_digest(request) if request.startswith("retry") else ""

    def ordering(self, contents: Contents) -> Ordering:
        if id(contents) not in self._orderings:
            digest_of = self._release.splitting.digest_without_replicas
            self._orderings[id(contents)] = Ordering(contents, self._checks.context, digest_of)
        return self._orderings[id(contents)]

    def of(self, clusters: Iterable[Cluster]) -> dict[str, Target]:
        """Leaves out the clusters whose copies are to stay as they are."""
        return {
            cluster.name: self._target(cluster, contents)
            for cluster in clusters
            if (contents := self._release.contents_on(cluster.name))
        }

    def departing(self, placed: Mapping[str, Cluster]) -> Iterator[Cluster]:
        namespace = self._checks.policy.key.namespace
        for name in self._checks.policy.footprint.clusters:
            cluster = self._checks.context.clusters.get(name)
            is_allowed = cluster and (not namespace or cluster.allows(namespace))
            if cluster and name not in placed and is_allowed and cluster.spec.role == "Member":
                yield cluster

    def _target(self, cluster: Cluster, contents: Contents) -> Target:
        name, ordering = cluster.name, self.ordering(contents)
        assignment = self._release.assignments.get(name, UNASSIGNED)
        alone, placed, others = ordering.digests
        effect = contents.inputs.effect_on(contents.view_of(cluster))
        manifests, with_namespaces = digest([alone, effect])[:12], digest([placed, effect])
        if alone != placed and (recorded := self._recorded.get(name)):
            # Earlier releases recorded a digest that included the target namespaces.
            self._recorded[name] = _with_digest(recorded, with_namespaces[:12], manifests)
        content = whole = digest([with_namespaces, others])[:12]
        if self._ignored:
            # A field that is no longer ignored is new content. Starting to ignore one is not.
            content = digest([whole, self._ignored])[:12]
            if (recorded := self._recorded.get(name)) and recorded.content == whole:
                self._recorded[name] = replace(recorded, content=content)
        return Target(
            name,
            ordering.procedure,
            content,
            manifests,
            assignment.revision,
            assignment.rolled_back,
            self._retry,
            name in self._waits.clusters and not self._goes_back(name, assignment.revision),
        )

    def _goes_back(self, cluster: str, revision: int | None) -> bool:
        """Whether this is a rollback or an undo that nothing may stop.

        An undo to a revision that the cluster never had is new content like any other, unless it
        ends a release that is under way there.
        """
        recorded = self._recorded.get(cluster)
        if cluster not in self._returning or not (recorded and recorded.manifests):
            return False
        is_under_way = recorded.step not in (Step.PREFLIGHT, Step.DONE)
        return is_under_way or revision not in recorded.missed


def _with_digest(progress: Progress, old: str, new: str) -> Progress:
    if progress.hooks and progress.hooks.manifests == old:
        progress = replace(progress, hooks=replace(progress.hooks, manifests=new))
    return replace(progress, manifests=new) if progress.manifests == old else progress


def retry_digest(request: str) -> str:
    return digest(request)[:8]
