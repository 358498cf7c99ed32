"""Turns a policy's tally into its status."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import HUB, Key, Object
from kubeferry.api.kinds import Verdict
from kubeferry.api.policy import Policy
from kubeferry.api.records import State
from kubeferry.engine.reader import Reader
from kubeferry.engine.view import View, not_ready
from kubeferry.queue.lease import WHOLE_KEY
from kubeferry.queue.ledger import Tally, Trouble
from kubeferry.syncers.base import Syncer
from workers.conditions import write_status
from workers.events import warn
from workers.leftovers import Leftovers


class PolicyStatus:
    def __init__(
        self, view: View, syncer: Syncer, tally: Tally, leftovers: Leftovers, held_on: list[str]
    ) -> None:
        self._view = view
        self._syncer = syncer
        self._policy = syncer.policy
        self._tally = tally
        self._leftovers = leftovers
        self._held_on = held_on

    @property
    def awaits_count(self) -> bool:
        """Whether there are copies without a source that the brake has yet to judge."""
        return not self._held_on and self._total(State.HELD) > 0

    def write(self, revision: str) -> Policy:
        policy, hub, warnings = self._policy, self._view.client, self._syncer.warnings
        fields = {
            "observedGeneration": policy.obj["metadata"]["generation"],
            "revision": revision,
            "footprint": self._leftovers.footprint.dump(),
            "clusters": list(self._clusters()),
            "failures": self._failures,
            "warnings": warnings,
            "pruneHeld": self._held_on,
            **self._syncer.describe(Reader(self._view)),
        }
        written = write_status(hub, policy.key, policy.obj, self.verdict, fields)
        for failure in self._failures:
            if failure not in policy.status.get("failures", ()):
                warn(hub, policy.obj, failure["reason"], _sentence(failure))
        for warning in warnings:
            if warning not in policy.status.get("warnings", ()):
                warn(hub, policy.obj, "PolicyWarning", warning)
        return Policy(policy.kind, written)

    @cached_property
    def verdict(self) -> Verdict:
        return next(self._obstacles(), None) or self._success()

    def _obstacles(self) -> Iterator[Verdict]:
        policy, tally, waiting_for = self._policy, self._tally, self._leftovers.waiting_for
        if policy.suspended:
            yield Verdict(False, "Suspended", "nothing is written or deleted until it is resumed")
        if policy.terminating:
            yield Verdict(False, "Withdrawing", f"waiting for {waiting_for}")
        if self._held_on:
            yield Verdict(False, "PruneHeld", self._hold_message())
        if problems := self._syncer.problems:
            message = "; ".join(problem.message for problem in problems[:5])
            yield Verdict(False, problems[0].reason, message)
        for name in sorted({scope.cluster for scope in self._syncer.sources}):
            if not self._view.is_readable(name):
                why = self._view.hold(name) or not_ready(self._view.destinations[name])
                yield Verdict(False, why.reason, why.message)
        if tally.unsettled:
            yield Verdict(False, "Progressing", f"{_count(tally.unsettled, 'source')} to go")
        if self._failures:
            first, others = self._failures[0], self._total(State.FAILED) - 1
            more = f" (and {_count(others, 'more failure')})" if others else ""
            yield Verdict(False, first["reason"], _sentence(first) + more)
        for missing in self._missing_sources():
            yield Verdict(False, "SourceNotFound", f"{missing} does not exist")
        if self.awaits_count:
            yield Verdict(False, "Progressing", "counting the copies that have no source")
        for trouble in tally.troubles:
            waiting = _count(self._total(State.PENDING), "copy", "copies")
            yield Verdict(
                False, trouble.outcome.reason, f"{waiting} waiting: {trouble.outcome.message}"
            )
        if waiting_for:
            yield Verdict(False, "Withdrawing", f"waiting for {waiting_for}")

    def _hold_message(self) -> str:
        """It has no count, which would change while the copies are being found."""
        problems = "".join(f"; {problem.message}" for problem in self._syncer.problems[:1])
        more = f" and {len(self._held_on) - 5} more" * (len(self._held_on) > 5)
        return (
            f"copies on {', '.join(self._held_on[:5])}{more} have no source, and stay until it "
            f"returns or you run `kubeferry resync --prune`{problems}"
        )

    def _success(self) -> Verdict:
        if synced := self._total(State.SYNCED):
            return Verdict(True, "Synced", f"{_count(synced, 'copy', 'copies')} in step")
        lack = (
            "source is to be copied" if self._syncer.footprint.clusters else "cluster is selected"
        )
        return Verdict(True, "NothingSelected", f"no {lack}")

    def _total(self, state: State) -> int:
        return sum(count for (_, each), count in self._tally.counts.items() if each is state)

    def _clusters(self) -> Iterator[Object]:
        tally = self._tally
        wanted = () if self._policy.terminating else self._syncer.footprint.clusters
        for name in sorted({*wanted, *(name for name, _ in tally.counts)} - {WHOLE_KEY}):
            synced, pending, held, failed = (tally.counts.get((name, state), 0) for state in State)
            pending += held
            if name in wanted and tally.unsettled:
                # An unsettled key may still have the outcome of an earlier generation.
                pending = min(pending + tally.unsettled, tally.keys - failed)
                synced = min(synced, tally.keys - failed - pending)
            yield {"name": name, "synced": synced, "pending": pending, "failed": failed}

    @cached_property
    def _failures(self) -> list[Object]:
        failed = (each for each in self._tally.troubles if each.outcome.state is State.FAILED)
        return [self._failure(trouble) for trouble in failed]

    def _failure(self, trouble: Trouble) -> Object:
        source = Key.from_id(trouble.source_id, "v1")
        return {
            "cluster": source.cluster if trouble.cluster == WHOLE_KEY else trouble.cluster,
            "kind": self._kind(source),
            **({"namespace": source.namespace} if source.namespace else {}),
            "name": source.name,
            "reason": trouble.outcome.reason,
            "message": trouble.outcome.message,
        }

    def _kind(self, source: Key) -> str:
        known = (*(scope.gvr for scope in self._syncer.sources), *self._policy.footprint.gvrs)
        gvr = next((each for each in known if each.type == source.gvr.type), source.gvr)
        # The hub knows the type as well, and the source's own cluster may not answer.
        with suppress(KubeferryError):
            return self._view.client.discovery.by_gvr(gvr).kind
        return source.gvr.type

    def _missing_sources(self) -> Iterator[str]:
        for scope in self._syncer.sources:
            if scope.name and scope.cluster == HUB and not any(self._view.client.list(scope)):
                key = Key(scope.cluster, scope.gvr, scope.namespace, scope.name)
                yield f"{self._kind(key)} {key.path}"


def _sentence(failure: Object) -> str:
    name = "/".join(filter(None, (failure.get("namespace"), failure["name"])))
    return f"{failure['kind']} {name} on {failure['cluster']}: {failure['message']}"


def _count(number: int, one: str, many: str = "") -> str:
    return f"{number} {one if number == 1 else many or one + 's'}"
