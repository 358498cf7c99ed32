"""Works out what is to be divided, from what the clusters run and from the recorded shares.

A workload has shares of its replicas. Its autoscaler has shares of its own, of its bounds, which
replace the workload's on each cluster that has the autoscaler.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from propcache.api import cached_property

from kubeferry.apis.split import Shares, Weight
from kubeferry.apis.steps import Step
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Key, Object
from kubeferry.modes.propagation import autoscalers
from kubeferry.modes.propagation.autoscalers import AUTOSCALERS, count_at
from kubeferry.modes.propagation.contents import Contents
from kubeferry.modes.propagation.release import Release
from kubeferry.modes.propagation.sources import Origin, Source
from kubeferry.modes.propagation.steps import Steps
from kubeferry.modes.propagation.types import Split
from kubeferry.releases import shares, totals
from kubeferry.releases.rebalancing import SplitSource
from kubeferry.sdk.context import Read


class Division:
    """Keeps what it reads, so it serves one plan or one decision."""

    def __init__(self, release: Release, steps: Steps, read: Read) -> None:
        self._release = release
        self._splitting = release.splitting
        self._steps = steps
        self._read = read
        self._sources: dict[tuple[int, str], Source | None] = {}
        self._shares: dict[str, Shares | None] = {}

    def sources(self) -> list[Key]:
        """Returns the sources that may need shares."""
        recorded = map(self._splitting.key_of, self._splitting.recorded)
        found = {each.id: each for each in recorded if each and self.keeps_records}
        for contents in self._running.values():
            sources = self._list(contents)
            scalers = [each for each in sources if each.key.gvr.type in AUTOSCALERS]
            scaled = {it.key.id for each in scalers if (it := self._workload(each, contents))}
            found |= {each.key.id: each.key for each in sources if each.key.id not in scaled}
        return list(found.values())

    @cached_property
    def keeps_records(self) -> bool:
        """Whether the clusters may be running sources that the policy's contents lack."""
        return self._splitting.is_in_doubt or self._is_unapplied or self._release.has_lost_revision

    def shares_of(self, key: Key) -> Shares | None:
        if key.id not in self._shares:
            found = self.split_source(key)
            self._shares[key.id] = found.current if found else None
        return self._shares[key.id]

    def shares_on(self, key: Key, contents: Contents | None) -> Shares | None:
        """Returns the shares that apply to a source's copy on a cluster with these contents."""
        scalers = self._splitting.scalers_of(key)
        present = [each for each in scalers if contents and self._source(contents, each)]
        # The workload's own shares are recorded a moment after its autoscaler has left.
        departed = [] if key.id in self._splitting.recorded else scalers
        return self.shares_of(next(iter(present or departed), key))

    def describe(self, key: Key, cluster: str) -> Object | None:
        """Returns the cluster's share of a source, with its `total`."""
        with suppress(BadInput):
            found = self.running_shares(key, cluster)
            if found and (share := found.by_cluster.get(cluster)):
                return share.dump() | {"total": found.total}
        return None

    def running_shares(self, key: Key, cluster: str) -> Shares | None:
        """Like `shares_on`, for the content that the cluster has before its step applies any."""
        release, progress = self._release, self._steps.progress.get(cluster)
        wanted = self.shares_on(key, release.contents_on(cluster))
        if not (self._steps.is_blocked or (progress and not progress.has_reached(Step.APPLY))):
            return wanted
        if release.rollout:
            earlier = release.revisions.get(progress.revision or 0) if progress else None
            return self.shares_on(key, earlier) if earlier else wanted
        # If both have a record, the waiting release adds or removes the autoscaler.
        both = [key, *self._splitting.scalers_of(key)]
        others = (it for it in both if wanted and it.id != wanted.source)
        other = next((it for it in others if it.id in self._splitting.recorded), None)
        return self.shares_of(other) if other else wanted

    def split_source(
        self, key: Key, scaled_to: int | None = None, unset: int | None = None
    ) -> SplitSource | None:
        """Returns the source with its shares. Raises BadInput if its replicas are not a count.

        `scaled_to` replaces the total of every revision that runs. `unset` is the total of a
        source that has neither replicas nor a record.
        """
        splitting, recorded = self._splitting, self._splitting.recorded.get(key.id)
        found = {n: it for n, each in self._running.items() if (it := self._source(each, key))}
        workload = self._workload(found[max(found)], self._running[max(found)]) if found else None
        split = splitting.split_for(workload) if workload else None
        is_recorded_only = splitting.is_invalid or (split is None and self.keeps_records)
        if recorded and recorded.kind and is_recorded_only:
            return self._divided(_as_recorded(recorded), recorded, recorded)
        if not (workload and split):
            return None
        # A StatefulSet's data does not move with its replicas, so it fails over only if the target
        # names it.
        is_unnamed = workload.key.gvr.type == "statefulsets.apps" and not split.target.name
        before = replace(
            recorded or self._inherited(key, workload.key),
            kind=found[max(found)].body["kind"],
            path=splitting.pointer(workload.key.gvr),
            failover=None if is_unnamed else split.failover,
        )
        if key.gvr.type in AUTOSCALERS:
            wanted = self._with_bounds(replace(before, scales=workload.key.id), found, recorded)
        else:
            wanted = self._with_total(before, found, scaled_to, unset)
        return self._divided(split, wanted, recorded)

    def scaled_alone(self, key: Key) -> int | None:
        """Returns the source's replicas, if they have changed and nothing else has."""
        release, recorded = self._release, self._splitting.recorded.get(key.id)
        if not (release.rollout and recorded) or recorded.scales or self._splitting.is_in_doubt:
            return None
        state = release.rollout.state
        known = recorded.totals.get(str(state.revision))
        live = self._source(release.live, key)
        if known is None or live is None or count_at(live.body, recorded.path) in (None, known):
            return None
        # Take the count from the capture, as the source may have been edited again meanwhile.
        captured = self._captured_if_unchanged.get(key.id)
        return count_at(captured.body, recorded.path) if captured else None

    def has_new_total(self) -> bool:
        """Whether some change of replicas alone has yet to be recorded."""
        with suppress(BadInput):
            keys = self._splitting.recorded_sources.values()
            return any(self.scaled_alone(each) is not None for each in keys)
        return False

    @cached_property
    def _captured_if_unchanged(self) -> dict[str, Source]:
        release, capture = self._release, self._release.capture(self._read)
        state = release.rollout.state if release.rollout else None
        is_same = state and capture.is_stored_as(state.entry(state.revision), release.latest)
        return {each.key.id: each for each in capture.sources} if is_same else {}

    def _divided(self, split: Split, wanted: Shares, recorded: Shares | None) -> SplitSource:
        current = shares.divide(split, wanted.total, self._splitting.clusters, wanted)
        name = f"{wanted.kind} {Key.from_id(wanted.source, 'v1').path}"
        return SplitSource(name, split, wanted.failover, recorded, current)

    def _with_total(
        self, before: Shares, found: Mapping[int, Source], scaled_to: int | None, unset: int | None
    ) -> Shares:
        recorded, rollout = self._splitting.recorded.get(before.source), self._release.rollout
        # If the source no longer sets its replicas, the recorded total stays.
        unset = (recorded.total if recorded else unset) or 1
        stored = {number: count_at(each.body, before.path) for number, each in found.items()}
        if 0 in found or rollout is None:
            total = unset if stored[0] is None else stored[0]
            if recorded and self._keeps_size(found):
                total = max(total, recorded.total)
            return replace(before, total=total, totals={})
        kept = [each.revision for each in rollout.state.history]
        known = totals.by_revision(stored, recorded, unset, kept)
        if scaled_to is not None:
            known |= dict.fromkeys([*self._release.revisions, *found], scaled_to)
        # The latest revision's total shows whether the source's replicas change later.
        latest = self._release.latest
        if latest and (source := self._source(latest, found[max(found)].key)):
            count = count_at(source.body, before.path)
            known.setdefault(rollout.state.revision, unset if count is None else count)
        total = max(known[number] for number in self._counted(found))
        return replace(before, total=total, totals={str(n): known[n] for n in sorted(known)})

    def _with_bounds(
        self, before: Shares, found: Mapping[int, Source], recorded: Shares | None
    ) -> Shares:
        counted = (found[number] for number in self._counted(found))
        bounds = [AUTOSCALERS[each.key.gvr.type].bounds(each.body) for each in counted]
        if recorded and self._keeps_size(found):
            bounds.append((recorded.minimum or 0, recorded.total))
        least, most = map(max, zip(*bounds, strict=True))
        return replace(before, total=most, minimum=least)

    def _inherited(self, key: Key, workload: Key) -> Shares:
        """A move or a failover goes on when a workload gains or loses its autoscaler."""
        related = (workload, *self._splitting.scalers_of(workload))
        records = filter(None, (self._splitting.recorded.get(each.id) for each in related))
        earlier = next(records, None)
        return Shares(source=key.id, clusters=earlier.clusters if earlier else ())

    def _keeps_size(self, found: Mapping[int, Source]) -> bool:
        """Without revisions, a lower count waits until the content that came with it is applied."""
        is_waiting = 0 in found and found[0].origin is Origin.MANIFEST and self._is_unapplied
        return is_waiting or (0 in found and self._splitting.is_in_doubt)

    @cached_property
    def _is_unapplied(self) -> bool:
        placed = self._release.placed
        return self._release.rollout is None and any(
            not progress.has_reached(Step.POST_HOOKS)
            for name, progress in self._steps.progress.items()
            if name in placed and placed[name].is_ready and not placed[name].spec.suspend
        )

    @cached_property
    def _running(self) -> Mapping[int, Contents]:
        """By revision. The live contents have the number 0."""
        release, rollout = self._release, self._release.rollout
        if rollout is None or not rollout.state.revision:
            return {0: release.live}
        numbers = totals.running(rollout.state, release.placed) & release.revisions.keys()
        return {number: release.revisions[number] for number in sorted(numbers)}

    def _counted(self, found: Mapping[int, Source]) -> set[int]:
        rollout = self._release.rollout
        counted = totals.counted(rollout.state, self._release.placed) if rollout else set()
        return counted & found.keys() or set(found)

    def _workload(self, source: Source, contents: Contents) -> Source | None:
        """Returns the split workload that the source is, or that it scales."""
        found: Source | None = source
        if source.key.gvr.type in AUTOSCALERS:
            key = autoscalers.workload_of(source, self._release.types)
            found = self._source(contents, key) if key else None
        return found if found and self._splitting.divides(found) else None

    def _source(self, contents: Contents, key: Key) -> Source | None:
        if (id(contents), key.id) not in self._sources:
            found = contents.source(key, self._read)
            self._sources[id(contents), key.id] = found if isinstance(found, Source) else None
        return self._sources[id(contents), key.id]

    def _list(self, contents: Contents) -> list[Source]:
        is_wanted = self._splitting.involves
        if contents is self._release.live:
            found = [each for each, _ in self._release.live.sources(self._read, is_wanted)]
        else:
            found = [each.load() for each in contents.stored.values() if is_wanted(each.key.gvr)]
        self._sources |= {(id(contents), each.key.id): each for each in found}
        return found


def _as_recorded(recorded: Shares) -> Split:
    """Returns the weights that were in force when the shares were last recorded."""
    weights = (
        Weight(clusters=(each.name,), weight=each.weight or 0, min=each.min or 0, max=each.max)
        for each in recorded.clusters
    )
    return Split(weights=tuple(weights), failover=recorded.failover)
