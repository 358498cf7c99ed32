"""What every policy has, whatever its sync mode."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TypeVar, cast

import orjson
from marshmallow import fields

from kubeferry.apis import marks
from kubeferry.apis.footprint import Footprint
from kubeferry.apis.health import Health
from kubeferry.apis.kinds import Kind, ReadyCondition, Status
from kubeferry.apis.model import ListOf, Model, Nested, declare, integer, one_of
from kubeferry.apis.pruning import Accepted, PruneRequest
from kubeferry.apis.removals import hash_of
from kubeferry.apis.steps import Step
from kubeferry.core import nesting
from kubeferry.core.hashing import digest
from kubeferry.core.keys import HUB, Key, Object

MAX_ENTRIES = 500
MAX_OPERATIONS = 5000
MAX_FAILURES = 20
POLICY_COLUMNS = (("Clusters", ".status.footprint.clusters"),)

SpecModel = TypeVar("SpecModel", bound=Model)


# Cached, because every policy is read again whenever one changes, and parsing is slow.
@lru_cache(maxsize=4096)
def _parse(load: Callable[[object, str], Model], spec: bytes) -> Model:
    return load(orjson.loads(spec), "spec")


def parse_spec(model: type[SpecModel], spec: Object) -> SpecModel:
    return cast(SpecModel, _parse(model.load, nesting.dumps(spec)))


@dataclass(frozen=True, kw_only=True)
class ClusterCounts(Model):
    name: str = declare(fields.String(), "The cluster.")
    synced: int = declare(integer(), "Copies that are in sync.")
    pending: int = declare(integer(), "Copies that are queued, or wait for the cluster.")
    failed: int = declare(integer(), "Copies that could not be written or removed.")
    healthy: int | None = declare(integer(), "Copies that work.", None)
    unchecked: int | None = declare(integer(), "Copies that do not show whether they work.", None)
    progressing: int | None = declare(integer(), "Copies that do not work yet.", None)
    degraded: int | None = declare(integer(), "Copies that have failed, or were refused.", None)
    unknown_: int | None = declare(integer(), "Copies whose health cannot be known now.", None)
    revision: int | None = declare(integer(), "The revision of a rollout that it runs.", None)
    step: str = declare(one_of(*map(str, Step)), "The step of a release that it is at.", "")
    version: str = declare(fields.String(), "The tag, chart version or commit that it runs.", "")
    stage: str = declare(fields.String(), "The stage of a rollout that it is in.", "")


@dataclass(frozen=True, kw_only=True)
class ReportedCopy(Model):
    cluster: str = declare(fields.String(), "The copy's cluster.")
    kind: str = declare(fields.String(), "The source's kind.")
    namespace: str = declare(fields.String(), "The source's namespace.", "")
    name: str = declare(fields.String(), "The source's name.")
    message: str = declare(fields.String(), "The cause, as a sentence.")


@dataclass(frozen=True, kw_only=True)
class ReportedFailure(ReportedCopy):
    reason: str = declare(fields.String(), "The cause, as one word.")


@dataclass(frozen=True, kw_only=True)
class ReportedHealth(ReportedCopy):
    health: str = declare(one_of(*map(str, Health)), "The copy's health.")


@dataclass(frozen=True, kw_only=True)
class PolicyStatus(Status):
    clusters: tuple[ClusterCounts, ...] = declare(
        ListOf(Nested(ClusterCounts)), "How the copies stand on each cluster.", ()
    )
    failures: tuple[ReportedFailure, ...] = declare(
        ListOf(Nested(ReportedFailure)), f"The first {MAX_FAILURES} failures.", ()
    )
    unhealthy: tuple[ReportedHealth, ...] = declare(
        ListOf(Nested(ReportedHealth)), f"The {MAX_FAILURES} least healthy copies.", ()
    )
    unchecked_types: tuple[str, ...] = declare(
        ListOf(fields.String()), "The types of all Unchecked copies, as KIND.GROUP.", ()
    )
    warnings: tuple[str, ...] = declare(
        ListOf(fields.String()), "What is allowed but may not do what was meant.", ()
    )
    prune_held: tuple[str, ...] = declare(
        ListOf(fields.String()), "Clusters on which copies are held instead of deleted.", ()
    )
    held_copies: tuple[ReportedFailure, ...] = declare(
        ListOf(Nested(ReportedFailure)), f"The first {MAX_FAILURES} held copies.", ()
    )
    held_count: int | None = declare(integer(), "How many copies are held.", None)
    held_digest: str = declare(
        fields.String(), "A digest of all the held copies. Unset while more may be found.", ""
    )
    kept_sources: str = declare(
        fields.String(), "A hash of each source that was last seen with a keep annotation.", ""
    )
    prune_request: PruneRequest | None = declare(
        Nested(PruneRequest), f"The last {marks.PRUNE_REQUEST} that was acted on.", None
    )
    accepted: Accepted | None = declare(
        Nested(Accepted), "What an edit of the spec is compared with, to notice a typo.", None
    )
    footprint: Footprint | None = declare(
        Nested(Footprint), "Where copies may exist. Recorded before the first is written.", None
    )
    revision: str = declare(
        fields.String(), "A digest of the spec and the clusters that this status describes.", ""
    )
    handled_request: str = declare(
        fields.String(), f"The value of the annotation {marks.REQUEST} that was acted on.", ""
    )


@dataclass(frozen=True)
class Policy:
    """A policy object of any kind, as read from the hub."""

    kind: Kind
    obj: Object = field(repr=False)
    #: For a preview: every copy is planned as it will be once a release has ended.
    skips_steps: bool = False

    @cached_property
    def key(self) -> Key:
        return Key.of(HUB, self.kind.gvr, self.obj)

    @cached_property
    def ref(self) -> str:
        """The policy's full name, as in the annotation on its copies: `Propagation/shop/web`."""
        return f"{self.kind.name}/{self.key.path}"

    @property
    def source_namespace(self) -> str:
        """The namespace that the policy's sources must be in. Empty means any namespace."""
        return "" if self.kind.foreign else self.key.namespace

    @property
    def precedence(self) -> tuple[object, ...]:
        """A sort key: cluster-wide policies come first, then older ones, then by name."""
        is_namespaced = bool(self.source_namespace)
        return (is_namespaced, self.obj["metadata"]["creationTimestamp"], self.key.name)

    def spec(self, model: type[SpecModel]) -> SpecModel:
        return parse_spec(model, self.obj["spec"])

    @cached_property
    def suspended(self) -> bool:
        if foreign := self.kind.foreign:
            return self.obj["spec"].get(foreign.switch) == "Disabled" and not self.terminating
        return bool(self.obj["spec"].get("suspend"))

    @property
    def terminating(self) -> bool:
        return marks.is_terminating(self.obj)

    @cached_property
    def has_finalizer(self) -> bool:
        return marks.FINALIZER in self.obj["metadata"].get("finalizers", ())

    @cached_property
    def status(self) -> Object:
        return self.kind.status_of(self.obj)

    @property
    def ready(self) -> ReadyCondition:
        return ReadyCondition.of(self.obj | {"status": self.status})

    @property
    def healthy(self) -> ReadyCondition:
        return ReadyCondition.of(self.obj | {"status": self.status}, "Healthy")

    @property
    def request(self) -> str:
        return marks.annotations(self.obj).get(marks.REQUEST, "")

    @cached_property
    def request_digest(self) -> str:
        """Stored for each copy, as the annotation may be long. Empty if there is no request."""
        return self.request and digest(self.request)

    @cached_property
    def footprint(self) -> Footprint:
        return Footprint.recorded(self.status.get("footprint", {}))

    @property
    def held_on(self) -> list[str]:
        """The clusters on which the prune guard holds this policy's copies."""
        return list(self.status.get("pruneHeld", ()))

    @cached_property
    def _kept_sources(self) -> frozenset[str]:
        return frozenset(self.status.get("keptSources", "").split())

    def keeps(self, source_id: str) -> bool:
        """Whether the status records that this source was last seen with a keep annotation."""
        return bool(self._kept_sources) and hash_of(source_id) in self._kept_sources

    def has_accepted(self, selector_id: str) -> bool:
        """Whether this selector is known not to be a typo. False for a newly edited selector."""
        if not self.footprint.clusters:
            # The policy has no copies yet, so a typo cannot prune any.
            return True
        if "accepted" in self.status:
            return selector_id in self.status["accepted"].get("selectors", ())
        # An earlier release wrote this status. Accept the spec if that release had observed it.
        return bool(self.status.get("observedGeneration") == self.obj["metadata"].get("generation"))

    def has_recorded(self, target: Key) -> bool:
        """Returns whether the finalizer is set and the stored footprint includes the target.

        Both are needed to find and prune a copy there, even after everything has restarted.
        """
        return self.has_finalizer and self.footprint.includes(target)
