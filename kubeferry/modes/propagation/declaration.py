"""Tells the engine what a policy reads, where its copies are, and when its plans change."""

from kubeferry.apis.footprint import Footprint
from kubeferry.apis.selectors import Scope
from kubeferry.core.hashing import digest
from kubeferry.core.keys import HUB, NAMESPACES, Key
from kubeferry.kinds import references
from kubeferry.kinds.rules import reports_health
from kubeferry.modes.propagation import removals, source_status
from kubeferry.modes.propagation.release import Release
from kubeferry.modes.propagation.steps import Steps
from kubeferry.modes.propagation.types import PropagationSpec
from kubeferry.releases import revisions
from kubeferry.sdk.checks import Checks
from kubeferry.sdk.full_syncer import DataPolicy, FullDeclaration


def declare(
    checks: Checks,
    spec: PropagationSpec,
    release: Release,
    steps: Steps,
    health_digest: str,
    adoption_advice: str,
) -> FullDeclaration:
    live, placed, selection = release.live, release.placed, release.live.selection
    writes_back = source_status.is_on(spec)
    sources = [*selection.scopes, *live.dependency_scopes]
    stored = {key: each.key for key, each in release.stored.items()}
    if release.splitting.is_in_doubt or release.has_lost_revision:
        # Shares still move while the manifests or revisions of their sources cannot be read.
        stored = release.splitting.recorded_sources | stored
    types = (*(key.gvr for key in stored.values()), *(each.gvr for each in sources))
    inputs = _inputs(checks, release, sources)
    is_only_captured = spec.rollout and not spec.split and live.followed is None
    targets = (each.target_namespaces for each in release.all_contents)
    by_selector = any(each and each.selector for each in targets)
    watched = {Scope(HUB, each.gvr) for each in inputs}
    watched.update([Scope(HUB, NAMESPACES)] if selection.by_namespace else ())
    watched.update(Scope(name, NAMESPACES) for name in placed if by_selector)
    aggregated = (gvr for gvr in selection.types if reports_health(Key(HUB, gvr, "", "")))
    manifests = removals.record_of(checks, live.manifests, release.rolled_back_to)
    used = [
        live.manifests.digest if spec.manifests or live.manifests.remote.is_used else "",
        {name: sorted(each.clusters) for name, each in (live.followed or {}).items()},
        release.digest,
        release.splitting.digest,
        [each.is_ready for each in placed.values()] if writes_back else "",
        *sorted(manifests.held),
        *(["outdated"] if live.manifests.remote.is_outdated else ()),
        *sorted(steps.departing),
        *filter(None, [health_digest, release.failure if writes_back else ""]),
    ]
    parts = release.cluster_digests, steps.cluster_digests, steps.waits.cluster_digests
    hashed = {name for each in parts for name in each}
    return FullDeclaration(
        sources=sources,
        footprint=Footprint.of(types, placed),
        secondary_watches=sorted(watched, key=repr),
        status_types={gvr.type for gvr in aggregated} if writes_back else (),
        assesses_health=spec.health.enabled,
        has_strict_health=spec.health.strict,
        dependency_hash=digest(used) if any(used) else "",
        cluster_hashes={name: "".join(it.get(name, "") for it in parts) for name in sorted(hashed)},
        copy_namespace=checks.policy.key.namespace,
        conflict_advice="remove it" if live.target_namespaces else adoption_advice,
        stored=stored,
        only_stored=live.stored.keys() if steps.is_used else None,
        types=release.types,
        inputs=inputs,
        captured=sources if is_only_captured else (),
        frozen=release.frozen,
        prune_waits=steps.prune_waits,
        deletion_waits=steps.deletion_waits,
        uninstalling=steps.uninstalling,
        manifests=manifests,
        data_policy=DataPolicy.DELETE if release.deletes_data else DataPolicy.ORPHAN,
        keeps_data_on=[name for name, it in release.assignments.items() if it.rolled_back],
        spares_used=True,
        keeps_referenced=live.followed is not None,
        reads_destinations=by_selector,
    )


def _inputs(checks: Checks, release: Release, sources: list[Scope]) -> list[Scope]:
    """Returns the inputs. They include the sources of revisions, shares and dependencies."""
    live = release.live
    inputs = [
        each
        for each in sources
        if release.rollout
        or release.splitting.involves(each.gvr)
        or (live.followed is not None and references.may_refer(each.gvr))
    ]
    inputs += [Scope(HUB, NAMESPACES)] if inputs and live.selection.by_namespace else []
    if release.rollout:
        # Creating or trimming another revision changes no plan.
        known = [each.id for each in release.rollout.state.history]
        inputs.append(revisions.scope_with(checks.policy.ref, known))
    return [*live.manifests.inputs, *inputs]
