"""A patrol: lists one policy's sources and copies, and marks what the watches have missed."""

from collections.abc import Iterator
from dataclasses import replace

from kubeferry.api.errors import KubeferryError
from kubeferry.api.selectors import LabelSelector
from kubeferry.api.tasks import PATROL
from kubeferry.engine.copies import copies_scope
from kubeferry.engine.view import View
from kubeferry.intake.base import Intake
from kubeferry.intake.copies import CopyIntake
from kubeferry.intake.services import Services
from kubeferry.intake.sources import SourceIntake
from kubeferry.queue.index import Index
from kubeferry.syncers.base import Patrol, Syncer


def start_if_due(services: Services, syncer: Syncer) -> float | None:
    """Returns the seconds until the next."""
    policy, patrol = syncer.policy, syncer.patrol
    if patrol is None or policy.suspended or policy.terminating:
        return None
    if left := services.ledger.claim_patrol(policy.key, patrol.seconds):
        return left
    services.store.send(PATROL, {"policy": policy.ref})
    return patrol.seconds


def run(services: Services, ref: str) -> str:
    view = services.view()
    syncer = view.syncers.get(ref)
    if syncer is None or syncer.patrol is None:
        return f"{ref} has no patrol"
    sick = services.queue.sick_clusters()
    for name in sorted({syncer.patrol.cluster, *syncer.footprint.clusters}):
        if name in sick or not view.is_readable(name):
            return f"{ref}: skipped, as {name} cannot be read"
    finding = replace(services, index=Index(services.store, patrol=ref))
    intakes = list(_intakes(finding, view, syncer, syncer.patrol))
    for intake in intakes:
        try:
            intake.list_all(intake.client())
        except KubeferryError as error:
            what = f"{intake.scope.gvr.type} on {intake.scope.cluster}"
            raise KubeferryError(f"{ref}: skipped, as it cannot list {what}: {error}") from None
    return f"{ref}: compared {len(intakes)} sets of sources and copies"


def _intakes(services: Services, view: View, syncer: Syncer, patrol: Patrol) -> Iterator[Intake]:
    # A listing with fewer objects than the index has would report the others as gone.
    for scope in syncer.sources:
        if scope.cluster == patrol.cluster:
            yield SourceIntake(services, replace(scope, selector=None, fields=""))
    for cluster in syncer.footprint.clusters:
        for gvr in syncer.footprint.on(cluster):
            scope = copies_scope(view, cluster, gvr)
            if cluster == patrol.cluster or not patrol.labels:
                yield CopyIntake(services, scope)
            else:
                own = replace(scope, selector=LabelSelector(match_labels=patrol.labels))
                yield CopyIntake(services, own, origin=patrol.cluster)
