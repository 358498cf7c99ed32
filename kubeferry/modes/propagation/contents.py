"""Everything that a policy places: either live on the hub, or stored in a revision."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from kubeferry.apis import marks
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.selectors import Scope
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import GVR, HUB, Key, Object
from kubeferry.kinds import references
from kubeferry.kinds.portable import portable
from kubeferry.modes.propagation import dependencies, secrecy
from kubeferry.modes.propagation.dependencies import Dependency
from kubeferry.modes.propagation.inputs import Inputs, with_values
from kubeferry.modes.propagation.manifests import ManifestSet
from kubeferry.modes.propagation.selection import Selection
from kubeferry.modes.propagation.sources import Origin, Source, StoredSource, why_never_copied
from kubeferry.modes.propagation.types import (
    ClusterPropagationSpec,
    PropagationSpec,
    TargetNamespaces,
)
from kubeferry.modes.propagation.types.overrides import Override
from kubeferry.modes.propagation.types.sources import Target
from kubeferry.releases.revisions import Revision
from kubeferry.sdk.checks import Checks
from kubeferry.sdk.context import HubRead, Read
from kubeferry.sdk.desired import NOT_FOUND, Skip

_NOT_IN_REVISION = Skip("NotInRevision", "the revision that the cluster is pinned to lacks it")


class Contents(ABC):
    overrides: tuple[Override, ...]
    target_namespaces: TargetNamespaces | None
    #: By ID.
    stored: Mapping[str, StoredSource]
    #: Hooks that have the kind and name of a stored source, and content of their own.
    namesakes: Sequence[StoredSource]
    restarts_on_config_change = False
    #: The dependencies, by ID. None unless the policy has `dependencies: Follow`.
    followed: Mapping[str, Dependency] | None = None

    @abstractmethod
    def source(self, key: Key, read: HubRead) -> Source | Skip: ...

    def keys(self, read: HubRead) -> Iterator[Key]:
        return (each.key for each in self.stored.values())

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.overrides)

    def view_of(self, cluster: Cluster) -> Cluster:
        """Returns the cluster with the labels and annotations that the overrides are to read."""
        return cluster

    def is_needed_on(self, source: Source, cluster: str) -> bool:
        if source.origin is not Origin.DEPENDENCY:
            return True
        dependency = (self.followed or {}).get(source.key.id)
        return dependency is not None and cluster in dependency.clusters


class LiveContents(Contents):
    def __init__(
        self,
        checks: Checks,
        spec: PropagationSpec,
        placed: Mapping[str, Cluster],
        selection: Selection,
    ) -> None:
        self._hub_id = checks.context.hub_id
        self._placed = placed
        self.overrides = spec.overrides
        self.target_namespaces = (
            spec.target_namespaces if isinstance(spec, ClusterPropagationSpec) else None
        )
        self._hides_manifests = secrecy.hides_manifests(spec)
        self.selection = selection
        self.manifests = ManifestSet(checks, spec.manifests, placed)
        self.stored, self.namesakes = self.manifests.sources, self.manifests.namesakes
        self.restarts_on_config_change = bool(
            spec.rollout and spec.rollout.restart_on_config_change
        )
        if spec.dependencies == "Follow":
            self.followed = {}
            try:
                self.followed = self.dependencies(checks.context.read())
            except KubeferryError as error:
                message = f"spec.dependencies: cannot read the workloads: {error}"
                checks.add_problem("ListFailed", message, transient=True)

    @property
    def dependency_scopes(self) -> list[Scope]:
        keys = (
            each.key for each in (self.followed or {}).values() if each.key.id not in self.stored
        )
        return [Scope(HUB, key.gvr, key.namespace, key.name, is_optional=True) for key in keys]

    def source(self, key: Key, read: HubRead) -> Source | Skip:
        if key.id in self.stored:
            return self.stored[key.id].load()
        found = self.selection.find(key, read)
        if not isinstance(found, Skip):
            return self.selection.source(*found)
        if dependency := (self.followed or {}).get(key.id):
            return self._dependency(dependency.key, read)
        return found

    def keys(self, read: HubRead) -> Iterator[Key]:
        yield from super().keys(read)
        for scope in (*self.selection.scopes, *self.dependency_scopes):
            yield from (Key.of(HUB, scope.gvr, obj) for obj in read.list(scope))

    def sources(
        self, read: HubRead, is_wanted: Callable[[GVR], bool]
    ) -> Iterator[tuple[Source, Object]]:
        """Yields the sources of some types, each with its hub object. Omits dependencies."""
        for stored in self.stored.values():
            if is_wanted(stored.key.gvr):
                source = stored.load()
                yield source, source.body
        for key, obj in self.selection.list(read, is_wanted).items():
            found = self.selection.source(key, obj)
            if isinstance(found, Source) and key.id not in self.stored:
                yield found, obj

    def dependencies(self, read: HubRead) -> dict[str, Dependency]:
        def service_account(key: Key) -> Source | None:
            stored = self.stored.get(key.id)
            found = stored.load() if stored else self._dependency(key, read)
            return found if isinstance(found, Source) else None

        sources = (source for source, _ in self.sources(read, references.may_refer))
        return dependencies.find(
            sources, self.overrides, self._placed, service_account, self._hides_manifests
        )

    def capture(self, read: Read) -> list[Source]:
        """Returns every source, for a revision."""
        found = {
            source.key.id: source
            for source, obj in self.sources(read, lambda _: True)
            if source.origin is not Origin.SELECTED or not read.is_derived(source.key, obj)
        }
        for key_id, dependency in (self.followed or {}).items():
            loaded = None if key_id in found else self._dependency(dependency.key, read)
            if isinstance(loaded, Source):
                found[key_id] = loaded
        return [found[key_id] for key_id in sorted(found)]

    def has_source_for(self, target: Target, read: Read) -> bool:
        known = [(each.key, each.kind) for each in self.stored.values()]
        known += [
            (each.key, references.KINDS[each.key.gvr]) for each in (self.followed or {}).values()
        ]
        return self.selection.has_source_for(target, read) or any(
            target.may_match(key.gvr, kind, key.namespace, key.name) for key, kind in known
        )

    def find_warnings(self, read: Read) -> Iterator[str]:
        """Yields a warning for each object that a workload needs and will not find."""
        is_followed = self.followed is not None
        needed = self.dependencies(read) if self.followed is None else self.followed
        for each in needed.values():
            key = each.key
            if not each.is_required or key.id in self.stored:
                continue
            on_hub = next(read.find(Scope(HUB, key.gvr, key.namespace, key.name)), None)
            needs = f"{each.user} needs {references.KINDS[key.gvr]} {key.name}"
            if is_followed and on_hub is None:
                yield f"{needs}, which is not on the hub"
            elif on_hub and not is_followed and not read.is_selected(key, on_hub):
                yield f"{needs}, which is not placed; select it, or set dependencies: Follow"

    def _dependency(self, key: Key, read: HubRead) -> Source | Skip:
        obj = read(key)
        if obj is None:
            return NOT_FOUND
        if marks.is_copy(obj, self._hub_id):
            return Skip("IsACopy", "it is a copy made by this hub, so it is not a source")
        return why_never_copied(key, obj) or Source(key, Origin.DEPENDENCY, portable(key, obj))


class RevisionContents(Contents):
    def __init__(
        self,
        revision: Revision,
        placed: Mapping[str, Cluster],
        current: TargetNamespaces | None,
        later_inputs: Mapping[str, Mapping[str, str]] | None = None,
    ) -> None:
        """`current` is the policy's `targetNamespaces`, for a revision that has not stored any.

        `later_inputs` are those of the clusters that the revision was created without.
        """
        self._revision, content = revision, revision.content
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
        self.stored = {each.key.id: each for each in map(_decoded, content["sources"])}
        self.namesakes = [_decoded(each) for each in content.get("namesakes", ())]
        #: False for a revision of an earlier release, which left out rollback and delete hooks.
        self.has_all_hooks = "namesakes" in content
        own = [each for each in self.stored.values() if each.origin is not Origin.DEPENDENCY]
        if len(own) < len(self.stored):
            users = (each.load() for each in own if references.may_refer(each.key.gvr))
            views = {name: self.view_of(each) for name, each in placed.items()}
            self.followed = dependencies.find(users, self.overrides, views, self._find)

    def view_of(self, cluster: Cluster) -> Cluster:
        values = self._inputs.get(cluster.name)
        return with_values(cluster, values) if values else cluster

    def source(self, key: Key, read: HubRead) -> Source | Skip:
        return self._find(key) or _NOT_IN_REVISION

    def _find(self, key: Key) -> Source | None:
        return self.stored[key.id].load() if key.id in self.stored else None


def encoded(source: StoredSource) -> Object:
    """Returns a source as a revision stores it."""
    place = {"gvr": str(source.key.gvr), "path": source.key.path}
    return place | {"origin": source.origin, "kind": source.kind, "body": source.text}


def _decoded(entry: Object) -> StoredSource:
    key = Key.parse(HUB, GVR.parse(entry["gvr"]), entry["path"])
    return StoredSource(key, Origin(entry["origin"]), entry["kind"], entry["body"])
