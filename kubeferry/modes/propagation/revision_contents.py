"""Everything that a policy places, as a revision has stored it."""

from collections.abc import Mapping
from functools import cached_property

from kubeferry.apis.remotecluster import Cluster
from kubeferry.core.keys import GVR, HUB, Key, Object
from kubeferry.modes.propagation import dependencies
from kubeferry.modes.propagation.contents import Contents, referring
from kubeferry.modes.propagation.dependencies import Dependency
from kubeferry.modes.propagation.entries import Entries, Objects
from kubeferry.modes.propagation.helm_tests import HelmTests, Texts
from kubeferry.modes.propagation.inputs import with_values
from kubeferry.modes.propagation.sources import Origin, Source, StoredSource
from kubeferry.modes.propagation.types import (
    TargetNamespaces,
)
from kubeferry.modes.propagation.types.overrides import Override
from kubeferry.releases.revisions import Revision
from kubeferry.sdk.context import HubRead
from kubeferry.sdk.desired import Skip
from kubeferry.sources.inputs import RemoteEntry

_NOT_IN_REVISION = Skip("NotInRevision", "the revision that the cluster is pinned to lacks it")


class RevisionContents(Contents):
    def __init__(
        self,
        revision: Revision,
        placed: Mapping[str, Cluster],
        current: TargetNamespaces | None,
        later_inputs: Mapping[str, Mapping[str, str]] | None = None,
        backfills: Mapping[str, Mapping[int, Objects]] | None = None,
        backfilled_tests: Mapping[str, Mapping[int, Texts]] | None = None,
    ) -> None:
        """`current` is the policy's `targetNamespaces`, for a revision that has not stored any.

        The other arguments are for the clusters that the revision was created without.
        """
        self._revision, content = revision, _without_replaced(dict(revision.content), placed)
        self._rendered = [it["rendered"] for it in content.get("entries", ()) if "rendered" in it]
        #: By cluster: the numbers of the entries that were rendered as upgrades.
        self.upgrades: Mapping[str, list[int]] = content.get("upgrades", {})
        stored = content.get("targetNamespaces")
        #: False for a revision that release 35b0c74 stored.
        self.has_target_namespaces = stored is not None
        self.target_namespaces = (
            current if stored is None else next(map(TargetNamespaces.load, stored), None)
        )
        self.overrides = tuple(Override.load(each) for each in content["overrides"])
        self.restarts_on_config_change = bool(content.get("restartOnConfigChange"))
        #: By cluster: its inputs when the revision was created.
        self.stored_inputs = {each["name"]: each for each in content.get("clusters", ())}
        self._inputs = {**(later_inputs or {}), **self.stored_inputs}
        self._placed = placed
        self._shared = {each.key.id: each for each in map(_decoded, content["sources"])}
        self.entries = Entries.load(content, _decoded, backfills or {})
        self.stored = {**self._shared, **self.entries.union.sources}
        self.namesakes = [_decoded(each) for each in content.get("namesakes", ())]
        #: False for a revision of an earlier release, which left out rollback and delete hooks.
        self.has_all_hooks = "namesakes" in content
        tests = content.get("tests")
        self._tests = HelmTests.load(tests, backfilled_tests or {}) if tests else None
        if any(each.origin is Origin.DEPENDENCY for each in self._shared.values()):
            self.followed = self._find_dependencies(RevisionContents._dependencies_on)

    @property
    def tests(self) -> HelmTests | None:
        return self._tests

    @cached_property
    def remote_entries(self) -> list[RemoteEntry]:
        return remote_entries_of(self._revision)

    def was_rendered_for(self, cluster: str) -> bool:
        """Whether the revision itself has the cluster's objects, so that it needs no backfill."""
        return all(cluster in each for each in self._rendered)

    def _dependencies_on(self, clusters: Mapping[str, Cluster]) -> dict[str, Dependency]:
        own = (each for each in self.stored.values() if each.origin is not Origin.DEPENDENCY)
        return dependencies.find(referring(own), self.overrides, clusters, self._find)

    def view_of(self, cluster: Cluster) -> Cluster:
        values = self._inputs.get(cluster.name)
        return with_values(cluster, values) if values else cluster

    def source(self, key: Key, read: HubRead) -> Source | Skip:
        return self._find(key) or _NOT_IN_REVISION

    def _find(self, key: Key) -> Source | None:
        return self.stored[key.id].load() if key.id in self.stored else None


def _without_replaced(content: Object, placed: Mapping[str, Cluster]) -> Object:
    """Leaves out what was rendered for an earlier cluster of the same name, with its passwords."""
    ids = content.get("clusterIDs", {})
    replaced = {name for name, each in placed.items() if each.differs_from(ids.get(name, ""))}
    if not replaced:
        return content

    def trimmed(part: Object) -> Object:
        entries = [
            each | {"rendered": {k: v for k, v in each["rendered"].items() if k not in replaced}}
            if "rendered" in each
            else each
            for each in part["entries"]
        ]
        return part | {"entries": entries}

    upgrades = {k: v for k, v in content.get("upgrades", {}).items() if k not in replaced}
    return trimmed(content) | {"tests": trimmed(content["tests"]), "upgrades": upgrades}


def side_by_side(*revisions: RevisionContents) -> list[tuple[RevisionContents, ...]]:
    """Returns what a placed cluster gets from each of the revisions, without repeats."""
    if not any(each.entries.vary for each in revisions):
        return [revisions]
    rows = ([each.on(it) for each in revisions] for it in revisions[0]._placed.values())
    return list(dict.fromkeys(tuple(filter(None, row)) for row in rows if all(row)))


def remote_entries_of(revision: Revision) -> list[RemoteEntry]:
    return [RemoteEntry.load(each) for each in revision.content.get("remoteEntries", ())]


def encoded(source: StoredSource) -> Object:
    """Returns a source as a revision stores it."""
    place = {"gvr": str(source.key.gvr), "path": source.key.path}
    return place | {"origin": source.origin, "kind": source.kind, "body": source.text}


def _decoded(entry: Object) -> StoredSource:
    key = Key.parse(HUB, GVR.parse(entry["gvr"]), entry["path"])
    return StoredSource(key, Origin(entry["origin"]), entry["kind"], entry["body"])
