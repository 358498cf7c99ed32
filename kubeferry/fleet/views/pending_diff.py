"""What a revision changes on the clusters that do not have it yet.

It compares the stored revisions, after each cluster's overrides. No member is asked, so drift on a
member does not show. `kubeferry diff` finds that.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from kubeferry.apis.policy import Policy
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.rollout import HistoryEntry, RolloutStatus
from kubeferry.core import nesting
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Key, Object, is_secret
from kubeferry.core.words import some
from kubeferry.engine.snapshot.context import HubReader
from kubeferry.fleet import stages
from kubeferry.fleet.diff_lines import diff_lines
from kubeferry.fleet.masking import Masker
from kubeferry.fleet.views.records import PolicyRecord, version_of
from kubeferry.fleet.views.replies.policy import DiffGroup, ObjectDiff, PendingDiff
from kubeferry.fleet.visibility.withholding import MayRead, secrets_behind
from kubeferry.kinds.free_text import FreeText
from kubeferry.kube.client import Client
from kubeferry.kube.errors import NotFound
from kubeferry.modes.propagation import differences, overrides
from kubeferry.modes.propagation.revision_contents import RevisionContents
from kubeferry.modes.propagation.sources import StoredSource
from kubeferry.releases import revisions
from kubeferry.releases.status import rollout_status
from kubeferry.sources import stored
from kubeferry.sources.results import Results
from kubeferry.telemetry.redaction import masked_pair

_MOST_GROUPS, _MOST_OBJECTS, _MOST_LINES = 20, 200, 400
_LARGEST_OBJECT_BYTES = 200_000
_ONLY_MASKED = "  (only masked values differ)"
_TOO_LARGE = "  (too large to compare here; see `kubeferry diff`)"


class _NotComparable(Exception):
    """Its text says why, and quotes no content."""


def pending_diff(
    hub: Client,
    record: PolicyRecord,
    clusters: Mapping[str, Cluster],
    revision: int,
    stage: str,
    may_read: MayRead,
) -> PendingDiff:
    policy = record.load()
    state = rollout_status(policy.status) or RolloutStatus()
    if (entry := state.entry(revision)) is None:
        raise NotFound(f"revision {revision} is not in the history of {record.ref}")
    members = {it["name"]: it["clusters"] for it in stages.report_on(policy, state)["stages"]}
    if stage and stage not in members:
        raise NotFound(f"{record.ref} has no stage {stage}")
    # The status has the revision that a cluster last applied in full.
    behind = {
        each["name"]: each["revision"]
        for name in ([stage] if stage else members)
        for each in members[name]
        if each["revision"] != revision
    }
    comparison = _Comparison(hub, policy, state, {revision, *behind.values()}, clusters, may_read)
    groups, notes = defaultdict(list), defaultdict(list)
    for name, current in behind.items():
        try:
            groups[current, tuple(comparison.on(name, current, revision))].append(name)
        except _NotComparable as why:
            notes[str(why)].append(name)
        if comparison.moves_namespaces(current, revision):
            notes["the target namespaces change too"].append(name)

    def version(found: HistoryEntry | None) -> str:
        return found.version or version_of(found.revision, record.alike) if found else ""

    shown: list[DiffGroup] = []
    for (current, changes), names in groups.items():
        if len(shown) == _MOST_GROUPS:
            notes["their changes are not shown; see `kubeferry diff`"] += names
            continue
        if len(changes) > _MOST_OBJECTS:
            notes[f"only the first {_MOST_OBJECTS} objects are shown"] += names
        shown.append(
            DiffGroup(
                clusters=names,
                from_revision=current,
                from_version=version(state.entry(current)),
                objects=[_object_diff(*each) for each in changes[:_MOST_OBJECTS]],
            )
        )
    return PendingDiff(
        policy=record.ref,
        revision=revision,
        version=version(entry),
        groups=shown,
        notes=[f"{some(names)}: {why}" for why, names in notes.items()],
    )


class _Comparison:
    def __init__(
        self,
        hub: Client,
        policy: Policy,
        state: RolloutStatus,
        numbers: set[int | None],
        clusters: Mapping[str, Cluster],
        may_read: MayRead,
    ) -> None:
        ids = {each.id: each.revision for each in state.history if each.revision in numbers}
        self._clusters = clusters
        self._revisions = {
            ids[id]: RevisionContents(each, {}, None, state.inputs)
            for id, each in revisions.load(HubReader(hub, {}), policy.ref, ids).items()
        }
        entries = [it for each in self._revisions.values() for it in each.remote_entries]
        rendered = stored.load(hub.get, policy.ref).results if entries else Results()
        #: With the `valuesFrom` of every compared revision, for masking.
        self._rendered = replace(rendered, entries=[*rendered.entries, *entries])
        self._changed = cache(_changed_sources)
        self._may_read = may_read

    def moves_namespaces(self, current: int | None, wanted: int) -> bool:
        before, after = self._revisions.get(current or 0), self._revisions.get(wanted)
        return bool(before and after and before.target_namespaces != after.target_namespaces)

    def on(self, name: str, current: int | None, wanted: int) -> Iterator[tuple[bytes, bytes]]:
        """Yields both versions of each changed object, masked, as JSON that can be grouped by."""
        if (cluster := self._clusters.get(name)) is None:
            raise _NotComparable("its RemoteCluster cannot be read")
        before = self._contents(current, cluster) if current else None
        after = self._contents(wanted, cluster)
        if before and differences.has_same_overrides(before, after, name):
            source_ids = self._changed(before, after)
        else:
            source_ids = sorted({*after.stored, *(before.stored if before else ())})
        masker = Masker(self._rendered, self._rendered, name)
        for source_id in source_ids:
            old, new = (_body(each, source_id, cluster) for each in (before, after))
            if old == new:
                continue
            pair, secrets = masked_pair(old, new), set[Key]()
            for each in filter(None, (before, after)):
                secrets |= secrets_behind(each, each.remote_entries, source_id, name)
            if not self._may_read(secrets):
                pair = FreeText().withheld_pair(*pair)
            first, second = (nesting.dumps(masker.masked(it) if it else {}) for it in pair)
            yield first, second

    def _contents(self, number: int, cluster: Cluster) -> RevisionContents:
        if number not in self._revisions:
            raise _NotComparable(f"revision {number} is lost or damaged")
        if (contents := self._revisions[number].on(cluster)) is None:
            raise _NotComparable(f"revision {number} was created before it joined")
        return contents


def _changed_sources(before: RevisionContents, after: RevisionContents) -> list[str]:
    """Both are already narrowed to one cluster."""
    old, new = before.stored, after.stored
    return sorted(each for each in {*old, *new} if old.get(each) != new.get(each))


def _body(contents: RevisionContents | None, source_id: str, cluster: Cluster) -> Object:
    source: StoredSource | None = contents.stored.get(source_id) if contents else None
    if contents is None or source is None:
        return {}
    view, namespace = contents.view_of(cluster), source.key.namespace or None
    try:
        body = overrides.overridden(source.load().body, contents.overrides, view, namespace)
    except BadInput:
        raise _NotComparable(f"an override fails for {source.kind} {source.key.path}") from None
    if is_secret(body) and "stringData" in body:
        body = dict(body)
        body["data"] = (body.get("data") or {}) | (body.pop("stringData") or {})
    return body


def _object_diff(before: bytes, after: bytes) -> ObjectDiff:
    old, new = nesting.loads(before), nesting.loads(after)
    is_too_large = max(len(before), len(after)) > _LARGEST_OBJECT_BYTES
    lines = [_TOO_LARGE] if is_too_large else diff_lines(old, new) or [_ONLY_MASKED]
    metadata = (new or old)["metadata"]
    return ObjectDiff(
        kind=(new or old)["kind"],
        namespace=metadata.get("namespace", ""),
        name=metadata.get("name", ""),
        action="Changed" if old and new else "Added" if new else "Removed",
        lines=lines[:_MOST_LINES],
        truncated=is_too_large or len(lines) > _MOST_LINES,
    )
