"""A syncer as the engine sees it: the public interface, plus a private extension.

Only the built-in modes use the extension. `plugins/guard.py` adapts a plug-in's syncer to it.
"""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from kubeferry.apis import marks
from kubeferry.apis.policy import Policy, SpecModel
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.removals import ManifestRecord
from kubeferry.apis.selectors import Scope
from kubeferry.apis.steps import Step
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import GVR, HUB, Key, Object, ResourceType
from kubeferry.sdk.checks import Problem, Selector
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import Wait
from kubeferry.sdk.syncer import Declaration, MapsChanges, Orphans, Syncer, WritesBack
from kubeferry.sdk.write_back import CopyObservation, SourceAction


class DataPolicy(Enum):
    """What happens to an unwanted copy whose deletion would also delete a PVC or a volume."""

    #: It stays until a user confirms the deletion.
    HOLD = auto()
    ORPHAN = auto()
    DELETE = auto()


@dataclass(frozen=True)
class PruneWait:
    """Why unwanted copies stay on a cluster, while a release is under way there."""

    step: Step
    #: Why a copy stays whose kind is pruned only from a later step.
    message: str
    #: In a rollback, the failed release's other objects may be what keeps the app from working.
    only_workloads: bool = False
    #: No rollout judges the release. Copies of the hub's objects then do not wait, and at Verify
    #: neither do those of an app that has no running Pod.
    is_ungated: bool = False
    #: Why data and Jobs stay even after that, or "".
    keeps_data: str = ""


@dataclass(frozen=True, kw_only=True)
class FullDeclaration(Declaration):
    #: A hash of whatever else `desired` uses from the clusters or policies. When it changes, all
    #: of the policy's sources are planned again.
    dependency_hash: str = ""
    #: The same for what `desired` uses for one cluster only. When a cluster's hash changes, the
    #: sources are planned again for that cluster alone.
    cluster_hashes: Mapping[str, str] = field(default_factory=dict)
    #: The namespace of all the policy's copies, or empty if they can be in several.
    copy_namespace: str = ""
    #: Ends the error message when someone else's object is at a copy's target.
    conflict_advice: str = "remove it"
    #: Labels to remove, along with the ownership labels, when a copy is orphaned.
    own_labels: tuple[str, ...] = ()
    #: The cluster whose sources a patrol lists, and labels that only their copies have.
    patrol_cluster: str = HUB
    patrol_labels: Mapping[str, str] = field(default_factory=dict)
    #: By ID: sources that come from stored content, and so are neither listed nor watched.
    stored: Mapping[str, Key] = field(default_factory=dict)
    #: The IDs of the stored sources that come from manifests. None if the policy stores no sources.
    only_stored: Collection[str] | None = None
    #: The types of the sources, including those that the hub does not serve.
    types: Collection[ResourceType] = ()
    #: The hub objects that the syncer was built from. It is rebuilt when one changes. Their types
    #: must be in `secondary_watches`.
    inputs: Sequence[Scope] = ()
    #: The inputs that reach copies only through a revision. When one changes, the policy is
    #: reconciled, but its syncer and its plans stay as they are.
    captured: Collection[Scope] = ()
    #: By cluster: why no copy may be pruned from it now.
    frozen: Mapping[str, str] = field(default_factory=dict)
    prune_waits: Mapping[str, PruneWait] = field(default_factory=dict)
    #: By cluster: why a copy that has passed every check is not deleted yet.
    deletion_waits: Mapping[str, str] = field(default_factory=dict)
    #: By cluster: what is left to do there, although the policy no longer places anything on it.
    uninstalling: Mapping[str, str] = field(default_factory=dict)
    #: The objects in the policy's manifests, and those whose removal a user has to confirm.
    manifests: ManifestRecord = field(default_factory=ManifestRecord)
    data_policy: DataPolicy = DataPolicy.HOLD
    #: The clusters on which an unwanted copy is orphaned if deleting it would destroy data.
    keeps_data_on: Collection[str] = ()
    #: An unwanted copy stays while a Pod or a workload uses it.
    spares_used: bool = False
    #: The same for any reference from the policy's other copies, even an optional one.
    keeps_referenced: bool = False
    #: An Unchecked copy blocks gates, as a Progressing one does.
    has_strict_health: bool = False
    #: `desired` reads the clusters that get the copies, so each cluster is planned separately.
    reads_destinations: bool = False

    def has_source_object(self, key: Key) -> bool:
        """Whether this source, if the policy has it, is an object on a cluster."""
        if self.only_stored is None:
            return True
        return key.id not in self.only_stored and any(each.covers(key) for each in self.sources)


class FullSyncer(Syncer, WritesBack, MapsChanges, Orphans):
    #: Whether the syncer uses `context.policies`. If so, it is rebuilt when one of them changes.
    sees_other_policies = False

    @abstractmethod
    def declare(self) -> FullDeclaration: ...

    @cached_property
    def declared(self) -> FullDeclaration:
        return self.declare()

    def write_back(
        self, key: Key, read: Read, observations: Sequence[CopyObservation]
    ) -> Iterable[SourceAction]:
        return ()

    def depends_on(self, name: str, cluster: Cluster | None) -> bool:
        """Whether a change of this cluster can matter to the policy. None: it is not registered."""
        return True

    def covers(self, key: Key) -> bool:
        """Whether the policy could select this key from `sources`, judged by the key alone."""
        return True

    def map_to_sources(self, changed: Key) -> Iterable[Scope]:
        return ()

    def may_be_copy(self, key: Key, target: Key) -> bool:
        """Whether this policy could have copied `key` to `target`.

        If not, the target's ownership annotations were forged, or inherited through a controller.
        """
        return any(each.id == target.id for each in self.targets(key, target.cluster))

    def unmanaged_reason(self, live: Object) -> Problem | None:
        """Returns why this object must not be written or deleted, even as a copy, or None."""
        return None

    def why_kept(self, key: Key, target: Key, read: Read) -> str:
        """Returns why a copy that `desired` leaves out has to stay for now, or ""."""
        return ""

    def deletion_wait(self, key: Key, target: Key) -> Wait | None:
        """Returns why the copy's cluster takes no deletion at this time, or None."""
        return None

    def needed_by(self, key: Key, target: Key) -> str:
        """Returns a workload of a release under trial that needs this unwanted copy, or ""."""
        return ""

    def orphans(self, key: Key, target: Key, read: Read) -> bool:
        return False

    def follows_deletion(self, key: Key, target: Key, read: Read) -> bool:
        """Whether the copy represents an object that its user has deleted.

        Such a copy is deleted too, even if it is a PVC or has a keep annotation.
        """
        return False

    def prune_delay(self, target: Key) -> float:
        """Returns how many seconds an unwanted copy stays before it is pruned."""
        return 0

    def abandons_type(self, gvr: GVR) -> bool:
        """Whether the policy no longer manages this type, and leaves its copies untouched."""
        return False

    def find_warnings(self, read: Read) -> Iterable[str]:
        """Returns the warnings that need a read. They are shown with `checks.warnings`."""
        return ()

    def secret_values(self, key: Key) -> Iterable[str]:
        """Returns what to mask in messages about this source, beyond the Secrets that it reads."""
        return ()

    def template_secrets(self) -> set[str] | None:
        """Returns the Secret values that its templates get, or None if they get no Secret."""
        return None

    def describe(self, read: Read) -> Object:
        """Returns extra fields for the policy's status."""
        return {}

    @cached_property
    def new_selectors(self) -> list[Selector]:
        """The selectors that an edit has added, and that are not yet known to match anything."""
        return [each for each in self.checks.selectors if not self.policy.has_accepted(each.id)]

    @property
    def precedence(self) -> tuple[object, ...]:
        """The policy's sort key. When two policies want one target, the lower key wins."""
        return self.policy.precedence

    @property
    def writes_back(self) -> bool:
        return type(self).write_back is not FullSyncer.write_back

    def siblings(self, model: type[SpecModel]) -> Iterator[tuple[Policy, SpecModel]]:
        """Yields the other policies of this kind, except those being deleted or unparsable."""
        own = self.policy
        for other in self.context.policies.values():
            if other.kind is own.kind and other.ref != own.ref and not other.terminating:
                with suppress(BadInput):
                    yield other, other.spec(model)

    def source_of(self, target: Key, live: Object) -> Key | None:
        """Returns the source in the object's annotations, if this policy could have copied it."""
        source = marks.source_key(live, target.gvr.version)
        is_labelled = marks.is_copy(live, self.context.hub_id)
        return source if source and is_labelled and self.may_be_copy(source, target) else None
