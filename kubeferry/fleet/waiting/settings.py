"""Infers the workers' settings, which a user who waits seldom has."""

from dataclasses import replace

from kubeferry.apis.peering import phase
from kubeferry.apis.settings import Settings
from kubeferry.engine.snapshot.snapshot import Snapshot


def as_workers_see_it(snapshot: Snapshot) -> Snapshot:
    """Replaces the settings that decide which copies are wanted.

    The allow settings are assumed to be on, because the policy is Ready. Auto-peering is inferred
    from the peers' status.
    """
    sending = {phase(outgoing=True, incoming=incoming) for incoming in (True, False)}
    auto_peering = any(
        each.spec.peering.outgoing == "Auto" and each.peering.phase in sending
        for each in snapshot.clusters.values()
    )
    settings = replace(allowing(snapshot.settings, True), auto_peering=auto_peering)
    return replace(snapshot, settings=settings)


def allowing(settings: Settings, allowed: bool) -> Settings:
    return replace(settings, allow_namespaced_adopt=allowed, allow_namespaced_rbac=allowed)
