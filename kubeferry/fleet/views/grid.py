"""The views of many policies: the grid of policies by clusters, and the plain list."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from kubeferry.apis.rollout import Phase
from kubeferry.fleet.standing import Standing, awaits_approval
from kubeferry.fleet.views.clusters import RankedClusters
from kubeferry.fleet.views.filters import Filters, Page
from kubeferry.fleet.views.replies.fleet import (
    Fleet,
    FleetRow,
    Group,
    GroupCell,
    Policies,
    Waiting,
)
from kubeferry.fleet.views.rows import NAMES, PolicyRow, tally
from kubeferry.fleet.views.visible import Visible, standings_by_cluster
from kubeferry.releases.reporting import HOOK_FAILED
from kubeferry.releases.status import ROLLOUT

_MOST_WAITING = _MOST_LABELS = _MOST_LABEL_VALUES = 50
_MOST_VERSIONS = 3
_NEEDS_A_PERSON = (Phase.PAUSED, Phase.ROLLBACK_FAILED)


def fleet(visible: Visible, filters: Filters, group_by: str, page: Page, columns: Page) -> Fleet:
    """The reply's `queue` is left for the caller to fill in."""
    matching, names = _matching(visible, filters)
    rows = list(filter(filters.has_health, matching))
    if len(rows) < len(visible.rows):
        names &= frozenset[str]().union(*{row.record.clusters for row in rows})
    ranked = RankedClusters(visible, standings_by_cluster(rows))
    ordered = _columns(ranked, rows, names)
    groups = _groups(ranked, ordered, group_by) if group_by else []
    shown, shown_groups = () if group_by else columns.of(ordered), columns.of(groups)
    waiting = [each for row in visible.rows for each in _waiting(row)]
    return Fleet(
        hub=visible.hub,
        rows=[
            FleetRow(
                **dict(row.summary),
                cells=[cells.cell if (cells := row.on(name)) else None for name in shown],
                group_cells=[_group_cell(row, members) for _, members in shown_groups],
            )
            for row in page.of(rows)
        ],
        clusters=list(map(ranked.summary, shown)),
        groups=[
            Group(
                value=value,
                clusters=len(members),
                tally=tally(Counter(map(ranked.worst_standing, members))),
            )
            for value, members in shown_groups
        ],
        total=len(rows),
        cluster_total=len(names),
        group_total=len(groups),
        tally=tally(Counter(row.standing for row in matching)),
        cluster_tally=tally(Counter(map(ranked.own_standing, names))),
        is_empty=not visible.rows,
        kinds=sorted({row.record.kind.name for row in visible.rows}),
        namespaces=sorted({row.record.key.namespace for row in visible.rows} - {""}),
        labels=_labels(map(ranked.labels, visible.clusters)),
        waiting=waiting[:_MOST_WAITING],
        waiting_total=len(waiting),
        queue=None,
    )


def policy_list(visible: Visible, filters: Filters, page: Page) -> Policies:
    rows = [
        row
        for row in visible.rows
        if filters.has_policy(row) and filters.has_health(row) and filters.finds_policy(row)
    ]
    return Policies(
        hub=visible.hub,
        policies=[row.summary for row in page.of(rows)],
        total=len(rows),
        kinds=Counter(sorted(row.record.kind.name for row in visible.rows)),
    )


def _matching(visible: Visible, filters: Filters) -> tuple[list[PolicyRow], set[str]]:
    """Applies every filter but health. A search that finds no policy looks for clusters."""
    names = {
        name
        for name, cluster in visible.clusters.items()
        if filters.has_labels(cluster.labels if cluster else {})
    }
    rows = list(filter(filters.has_policy, visible.rows))
    if found := list(filter(filters.finds_policy, rows)):
        rows = found
    elif filters.search:
        names = {name for name in names if filters.finds([name])}
    if len(names) < len(visible.clusters) or not found:
        rows = [row for row in rows if not row.record.clusters.isdisjoint(names)]
    return rows, names


def _columns(ranked: RankedClusters, rows: list[PolicyRow], names: set[str]) -> list[str]:
    """Trouble comes first, but peers and tenants that none of these policies uses come last."""
    used = frozenset[str]().union(*{each.clusters for row in rows for each in row.cells})
    ordered = ranked.trouble_first(names)
    return sorted(ordered, key=lambda it: it not in used and ranked.role(it) != "Member")


def _groups(
    ranked: RankedClusters, ordered: Sequence[str], label: str
) -> list[tuple[str, frozenset[str]]]:
    members = defaultdict(list)
    for name in ordered:
        members[ranked.labels(name).get(label, "")].append(name)
    worst = {value: min(map(ranked.worst_standing, names)) for value, names in members.items()}
    values = sorted(members, key=lambda it: (worst[it], not it, it))
    return [(value, frozenset(members[value])) for value in values]


def _group_cell(row: PolicyRow, members: frozenset[str]) -> GroupCell | None:
    parts = [(each, names) for each in row.cells if (names := each.clusters & members)]
    if not parts:
        return None
    standings, versions = Counter[Standing](), Counter[str]()
    for each, names in parts:
        standings[each.standing] += len(names)
        versions[each.cell.version] += len(names)
    del versions[""]
    worst, names = parts[0]
    return GroupCell(
        standing=NAMES[worst.standing],
        tally=tally(standings),
        versions=[version for version, _ in versions.most_common(_MOST_VERSIONS)],
        worst_cluster=min(names),
    )


def _waiting(row: PolicyRow) -> Iterator[Waiting]:
    record, rollout = row.record, row.record.report[ROLLOUT]
    causes = []
    if (phase := rollout.get("phase")) in _NEEDS_A_PERSON or awaits_approval(record.report):
        in_stage = (it for it in record.alike if it.counts.get("stage") == rollout.get("stage", ""))
        causes.append((phase, rollout.get("message", ""), sum(len(it.clusters) for it in in_stage)))
    elif not phase and row.summary.state == HOOK_FAILED:
        # Without a rollout, nothing rolls it back or runs it again.
        causes.append((HOOK_FAILED, record.report["message"], row.summary.tally.failing))
    if record.held_count is not None:
        causes.append(("PruneHeld", record.report["message"], record.held_count))
    for reason, message, count in causes:
        yield Waiting(
            policy=record.ref,
            reason=reason,
            stage=row.summary.stage,
            revision=row.summary.revision,
            version=record.version,
            message=message,
            count=count,
        )


def _labels(of_clusters: Iterable[dict[str, str]]) -> dict[str, list[str]]:
    """Keeps the keys that the most clusters have."""
    values = defaultdict(list)
    for labels in of_clusters:
        for key, value in labels.items():
            values[key].append(value)
    common = islice(sorted(values, key=lambda key: (-len(values[key]), key)), _MOST_LABELS)
    return {key: sorted(set(values[key]))[:_MOST_LABEL_VALUES] for key in sorted(common)}
