"""Wraps a plug-in's syncer, so that its errors affect only its own policy and delete nothing."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace

from kubeferry.apis.policy import Policy
from kubeferry.apis.selectors import Scope
from kubeferry.core import nesting
from kubeferry.core.errors import KubeferryError, NotReadyYet
from kubeferry.core.hashing import digest
from kubeferry.core.keys import GVR, HUB, Key
from kubeferry.kinds.rules import rules_for
from kubeferry.sdk.context import Read, SyncerContext
from kubeferry.sdk.desired import (
    Desired,
    DesiredCopy,
    FullCopy,
    HealthRule,
    PlanFailed,
    RenderError,
    RequeueAfter,
    Skip,
    Warn,
)
from kubeferry.sdk.full_syncer import FullDeclaration, FullSyncer
from kubeferry.sdk.syncer import Declaration, MapsChanges, Orphans, Syncer, WritesBack
from kubeferry.sdk.write_back import CopyObservation, SourceAction

log = logging.getLogger(__name__)


class PluginFailed(KubeferryError):
    reason = "PluginFailed"


@contextmanager
def blaming(subject: str) -> Iterator[None]:
    """Turns whatever a plug-in's code raises into an error that can be shown."""
    try:
        yield
    except KubeferryError:
        raise
    except (Exception, SystemExit) as error:
        # Only the type is passed on, because the message could quote a Secret.
        message = f"{subject} raised {type(error).__name__}"
        log.error("%s", message, exc_info=error)
        raise PluginFailed(f"{message}; see the worker's log") from None


class GuardedSyncer(FullSyncer):
    def __init__(self, inner: type[Syncer], policy: Policy, context: SyncerContext) -> None:
        super().__init__(policy, context)
        self._class = inner
        #: None if the policy's spec is invalid, or the plug-in has failed on it.
        self._inner: Syncer | None = None

    def declare(self) -> FullDeclaration:
        if self.checks.read_spec(self.policy.kind.spec) is None:
            return FullDeclaration()
        try:
            with self._blaming("declare"):
                inner = self._class(self.policy, self.context)
                inner.checks.pruning = self.checks.pruning
                declared = inner.declare()
                self._check(declared)
                # A plug-in may use anything that it knows of the clusters.
                known = digest([each.digest for each in self.context.clusters.values()])
                full = FullDeclaration(**vars(declared), dependency_hash=known)
                self._inner, self.checks = inner, inner.checks
                return full
        except KubeferryError as error:
            self.checks.add_problem(error.reason, str(error))
            return FullDeclaration()

    def desired(self, key: Key, read: Read) -> Iterable[Desired]:
        assert self._inner, "without it there are no sources"
        try:
            with self._blaming("desired"):
                return [self._completed(key, each) for each in self._inner.desired(key, read)]
        except KubeferryError as error:
            # The runtime is waiting for a cluster, on behalf of the whole key.
            if isinstance(error, NotReadyYet):
                raise
            return [PlanFailed(error.reason, str(error))]

    def targets(self, key: Key, cluster: str) -> Iterable[Key]:
        # Without targets, no object counts as a copy, so nothing is deleted.
        with suppress(KubeferryError), self._blaming("targets"):
            return (
                [replace(each) for each in self._inner.targets(key, cluster)] if self._inner else ()
            )
        return ()

    @property
    def writes_back(self) -> bool:
        return isinstance(self._inner, WritesBack)

    def write_back(
        self, key: Key, read: Read, observations: Sequence[CopyObservation]
    ) -> Iterable[SourceAction]:
        assert isinstance(self._inner, WritesBack)
        with self._blaming("write_back"):
            return list(self._inner.write_back(key, read, observations))

    def map_to_sources(self, changed: Key) -> Iterable[Scope]:
        if not isinstance(self._inner, MapsChanges):
            return self.declared.sources
        with suppress(KubeferryError), self._blaming("map_to_sources"):
            scopes = list(self._inner.map_to_sources(changed))
            self._check(Declaration(sources=scopes))
            return scopes
        return self.declared.sources

    def orphans(self, key: Key, target: Key, read: Read) -> bool:
        if not isinstance(self._inner, Orphans):
            return rules_for(target).holds_data
        with self._blaming("orphans"):
            return self._inner.orphans(key, target, read)

    def _blaming(self, method: str) -> AbstractContextManager[None]:
        return blaming(f"{self._class.__qualname__}.{method}")

    def _check(self, declared: Declaration) -> None:
        scopes = (*declared.sources, *declared.secondary_watches)
        named = {*(scope.cluster for scope in scopes), *declared.footprint.clusters}
        if unknown := named - {HUB, *self.context.clusters}:
            raise PluginFailed(
                f"{self._class.__qualname__} names {min(unknown)!r}, which is no RemoteCluster"
            )
        for gvr in (*(scope.gvr for scope in scopes), *declared.footprint.gvrs):
            GVR.parse(str(gvr))
        # The watch process keeps these in a set.
        hash(tuple(declared.secondary_watches))

    def _completed(self, key: Key, desired: Desired) -> Desired:
        if isinstance(desired, Skip | Warn | RequeueAfter):
            return desired
        if not isinstance(desired, DesiredCopy | RenderError):
            raise PluginFailed(
                f"{self._class.__qualname__}.desired gave a {type(desired).__name__}"
            )
        target = desired.target
        is_target = any(each.id == target.id for each in self.targets(key, target.cluster))
        if not (is_target and self.declared.footprint.includes(target)):
            raise PluginFailed(
                f"{target} is not among the syncer's targets, or not in its footprint"
            )
        health = HealthRule() if self.declared.assesses_health else None
        if isinstance(desired, RenderError):
            return replace(desired, health=health)
        nesting.dumps([desired.body["metadata"]["name"], desired.body, desired.status])
        ignored = (*rules_for(target).retained_fields, *desired.ignored)
        return replace(FullCopy(**vars(desired)), ignored=ignored, health=health)
