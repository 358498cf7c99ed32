"""Ties a rollout to its policy: what each cluster is pinned to, and when a revision is taken."""

import secrets
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property

from kubeferry.apis import marks
from kubeferry.apis.kinds import ReadyCondition
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.rollout import (
    ACTIVE_PHASES,
    FAILED_PHASES,
    HistoryEntry,
    Phase,
    RolloutSpec,
    RolloutStatus,
)
from kubeferry.core import times
from kubeferry.core.errors import KubeferryError
from kubeferry.core.hashing import digest
from kubeferry.core.keys import Key, Object
from kubeferry.core.words import some
from kubeferry.modes.propagation import namespaces
from kubeferry.modes.propagation.contents import LiveContents, RevisionContents
from kubeferry.modes.propagation.rollout import history, migration, stages
from kubeferry.modes.propagation.sources import Origin, Source
from kubeferry.sdk.checks import Checks, Problem
from kubeferry.sdk.context import Read
from kubeferry.sdk.decisions import (
    ClusterState,
    Decision,
    FleetState,
    NewRevision,
    Notice,
    Revision,
)

#: Edits make one revision until none has come for this long.
_QUIET_SECONDS = 2


class Rollout:
    def __init__(
        self, checks: Checks, spec: RolloutSpec, placed: Mapping[str, Cluster], live: LiveContents
    ) -> None:
        self._checks = checks
        self._spec = spec
        self._placed = placed
        self._live = live
        self.state = RolloutStatus.load(checks.policy.status.get("rollout", {}), "status.rollout")
        self.pins = {pin.name: pin for pin in self.state.pins}
        in_use = {
            self.state.revision,
            self.state.stable_revision or 0,
            *(pin.revision for pin in self.state.pins),
        } - {0}
        self._is_unread = False
        #: By number.
        self.revisions = self._load(in_use)
        self._lost = in_use - self.revisions.keys()
        labels = self._labels = {name: cluster.labels for name, cluster in placed.items()}
        for number, (stage, names) in enumerate(spec.members(labels)[:-1]):
            if not names:
                checks.warnings.append(
                    f"spec.rollout.stages[{number}] ({stage.name}) has no cluster, and is skipped"
                )

    def contents_on(self, cluster: str) -> RevisionContents | None:
        return self.revisions.get(self.pins[cluster].revision) if cluster in self.pins else None

    @property
    def latest(self) -> RevisionContents | None:
        return self.revisions.get(self.state.revision)

    @property
    def rolled_back_to(self) -> RevisionContents | None:
        is_rolled_back = self.state.phase in (Phase.ROLLING_BACK, Phase.ROLLED_BACK)
        return self.revisions.get(self.state.stable_revision or 0) if is_rolled_back else None

    @cached_property
    def frozen(self) -> dict[str, str]:
        """The clusters that have no revision to be kept at, and why."""
        return {name: self.waits_for(name) for name in self._placed if not self.contents_on(name)}

    @cached_property
    def digest(self) -> str:
        """Covers all of the state that decides which copies are wanted."""
        pins = [(pin.name, pin.revision, pin.rolled_back) for pin in self.state.pins]
        return digest([pins, self.state.revision, sorted(self._lost)])

    def waits_for(self, cluster: str) -> str:
        """Returns why the cluster lacks the latest revision, or "" if it has it."""
        state, pin = self.state, self.pins.get(cluster)
        if pin and pin.revision in self._lost:
            return f"revision {pin.revision} is lost or damaged"
        if pin and pin.revision == state.revision:
            return ""
        if not state.revision:
            return "it waits for the rollout's first revision"
        if pin and state.phase not in ACTIVE_PHASES:
            return state.message
        return f"revision {state.revision} waits for the turn of stage {self._stage_of[cluster]}"

    def why_kept(self, key: Key, target: Key, read: Read) -> str:
        """Keeps a copy that the cluster's revision lacks, if the policy wants it again by now.

        The revision may have been taken during a slip. A rollback removes the copy all the same.
        """
        cluster, pin = target.cluster, self.pins.get(target.cluster)
        if pin is None or pin.rolled_back or cluster not in self._placed:
            return ""
        source = self._live.source(key, read)
        is_wanted = isinstance(source, Source) and self._live.is_needed_on(source, cluster)
        if (
            is_wanted
            and self._wants_namespace(key, target, read)
            and not self.is_derived(key, read)
        ):
            return f"revision {pin.revision} lacks it, but the policy wants it again"
        return ""

    def _wants_namespace(self, key: Key, target: Key, read: Read) -> bool:
        wanted, contents = self._live.target_namespaces, self.contents_on(target.cluster)
        # An edit of the names has to pass the stages, even if the revision has not stored them.
        if contents and not contents.has_target_namespaces and not (wanted and wanted.selector):
            return True
        return namespaces.includes(wanted, key, target, read)

    def is_derived(self, key: Key, read: Read) -> bool:
        """Whether revisions leave the source out because a selected object's controller made it."""
        source = self._live.source(key, read)
        if not (isinstance(source, Source) and source.origin is Origin.SELECTED):
            return False
        obj = read(source.key)
        return obj is not None and read.is_derived(source.key, obj)

    def has_present_content(
        self, source: Source, cluster: str, without: Callable[[Source], Object]
    ) -> bool:
        contents = self.contents_on(cluster)
        stored = contents.stored.get(source.key.id) if contents else None
        return stored is not None and without(stored.load()) == without(source)

    def capture(self, read: Read, without: Callable[[Source], Object]) -> tuple[Object, str]:
        """Returns the content of a revision that is taken now, and its digest.

        `without` returns a source's body without the fields whose change makes no revision.
        """
        spec, sources = self._checks.policy.obj["spec"], self._live.capture(read)
        overrides = spec.get("overrides", [])
        targets = [spec["targetNamespaces"]] if "targetNamespaces" in spec else []
        stamp = self._digest(sources, without, overrides, *targets)
        return RevisionContents.encode(sources, overrides, targets), stamp

    def _digest(
        self, sources: Iterable[Source], without: Callable[[Source], Object], *fields: object
    ) -> str:
        compared = [[each.key.id, each.origin, without(each)] for each in sources]
        return self._checks.context.keyed_digest([compared, *fields])

    def _migrated(
        self, state: RolloutStatus, read: Read, without: Callable[[Source], Object], stamp: str
    ) -> RolloutStatus:
        entry, contents = state.entry(state.revision), self.latest
        if not (entry and contents) or contents.has_target_namespaces or entry.digest == stamp:
            return state
        sources = migration.as_stored_then(self._live.capture(read))
        old = self._digest(sources, without, self._checks.policy.obj["spec"].get("overrides", []))
        return migration.with_digest(state, old, stamp)

    def decide(
        self, read: Read, fleet: FleetState, without: Callable[[Source], Object]
    ) -> Decision:
        policy, state = self._checks.policy, self.state
        if policy.suspended or policy.terminating or self._is_unread:
            # Nothing is written meanwhile, so neither a deadline nor a soak runs.
            pins = tuple(replace(pin, since="") for pin in state.pins)
            return self._decision(replace(state, pins=pins, healthy_since=""))
        state, notices = self._obey_request(state)
        # A mistake in the policy would be taken for an edit of its contents.
        if not self._checks.problems:
            content, stamp = self.capture(read, without)
            state = self._migrated(state, read, without, stamp)
            latest = state.entry(state.revision)
            is_retried = (
                state.handled_request != self.state.handled_request
                and state.handled_request.startswith("retry")
            )
            is_retaken = is_retried and state.revision in self._lost
            if is_retaken or (stamp != latest.digest if latest else content["sources"]):
                return self._take_revision(state, content, stamp, fleet) | Decision(notices=notices)
        departing = set(policy.footprint.clusters) & self._checks.context.clusters.keys()
        seen = stages.Situation(
            self._spec,
            time.time(),
            self._labels,
            {name: self._with_loss(name, fleet.on(name)) for name in self._placed},
            fleet.is_settled and state == self.state,
            marks.annotations(policy.obj).get(marks.APPROVE, ""),
            self._lost,
            departing,
        )
        state = (
            stages.step(state, seen)
            if state.revision
            else replace(state, message="there is nothing to place yet")
        )
        return self._decision(state) | Decision(due_in=stages.due_in(state, seen), notices=notices)

    @cached_property
    def _stage_of(self) -> dict[str, str]:
        return {
            name: stage.name for stage, names in self._spec.members(self._labels) for name in names
        }

    def _load(self, numbers: Collection[int]) -> dict[int, RevisionContents]:
        ids = {each.id: each.revision for each in self.state.history if each.revision in numbers}
        try:
            found = self._checks.context.revisions(self._checks.policy, ids) if ids else {}
        except KubeferryError as error:
            self._checks.problems.append(
                Problem("ListFailed", f"cannot read the revisions: {error}", transient=True)
            )
            found, self._is_unread = {}, True
        current = self._live.target_namespaces
        return {
            ids[name]: RevisionContents(each, self._placed, current) for name, each in found.items()
        }

    def _with_loss(self, name: str, cluster: ClusterState) -> ClusterState:
        is_lost = name in self.pins and self.pins[name].revision in self._lost
        return replace(cluster, is_in_step=False) if is_lost else cluster

    def _obey_request(self, state: RolloutStatus) -> tuple[RolloutStatus, list[Notice]]:
        request = marks.annotations(self._checks.policy.obj).get(marks.ROLLOUT_REQUEST, "")
        if request in ("", state.handled_request):
            return state, []
        # A request that was there before the first revision, as after a restore, is an old one.
        state, why_not = replace(state, handled_request=request), ""
        match request.split() if state.revision else None:
            case None:
                pass
            case ["retry", *_]:
                state = stages.retry(state)
            case ["undo", number, *_] if number.isdecimal():
                why_not = state.why_not_undo(int(number))
                if not (why_not or self._load([int(number)])):
                    why_not = f"revision {number} is lost or damaged"
                state = state if why_not else stages.undo(state, int(number))
            case _:
                why_not = f"{marks.ROLLOUT_REQUEST} must start with `retry` or `undo REVISION`"
        return state, [Notice("RequestRefused", why_not, is_warning=True)] if why_not else []

    def _take_revision(
        self, state: RolloutStatus, content: Object, stamp: str, fleet: FleetState
    ) -> Decision:
        is_retaken = (latest := state.entry(state.revision)) and latest.digest == stamp
        if not (is_retaken or fleet.is_steady(stamp, _QUIET_SECONDS)):
            message = "the sources have changed, and a revision is taken once the edits end"
            waiting = ReadyCondition(False, Phase.PROGRESSING, message)
            return Decision(obstacle=waiting, is_behind=True, due_in=0.5) | self._decision(state)
        revision = NewRevision(state.revision + 1, secrets.token_hex(8), content)
        change = history.describe_change(self.latest, RevisionContents(Revision(content), {}, None))
        entry = HistoryEntry(
            revision=revision.number,
            id=revision.id,
            digest=stamp,
            created=times.now(),
            change=change,
        )
        notice = Notice("RevisionCreated", f"revision {revision.number}: {change}")
        return Decision(new_revision=revision, notices=[notice]) | self._decision(
            stages.start(state, entry)
        )

    def _decision(self, state: RolloutStatus) -> Decision:
        before, state = self.state, history.trimmed(state, self._spec.revision_history_limit)
        lost = sorted(
            self._lost
            & {state.revision, state.stable_revision, *(pin.revision for pin in state.pins)}
        )
        obstacle = (
            None
            if state.phase == Phase.COMPLETE
            else ReadyCondition(False, state.phase, state.message)
        )
        if lost and state.phase not in ACTIVE_PHASES:
            message = (
                f"revision {some(map(str, lost))} is lost or damaged, so its clusters stay "
                "as they are; restore its Secrets, or run `kubeferry rollout retry`"
            )
            obstacle = ReadyCondition(False, "RevisionLost", message)
        is_news = (state.phase, state.stage) != (
            before.phase,
            before.stage,
        ) and state.revision == before.revision
        return Decision(
            {"rollout": state.dump()},
            obstacle,
            changes_copies=_placement(state) != _placement(before)
            or state.handled_request != before.handled_request,
            notices=[Notice(state.phase, state.message, state.phase in FAILED_PHASES)]
            if is_news
            else [],
        )


def _placement(state: RolloutStatus) -> object:
    return state.revision, [(pin.name, pin.revision) for pin in state.pins]
