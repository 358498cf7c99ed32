"""Records Events on a policy for the copies that were pruned or repaired since the last call."""

from kubeferry.apis.policy import Policy
from kubeferry.engine.changes import Action
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.handlers.services import Services
from workers.controllers.events import inform, warn


def announce(services: Services, snapshot: Snapshot, policy: Policy) -> None:
    for change, count in services.statuses.take_changes(policy.key).items():
        copies = f"{count} {'copy' if count == 1 else 'copies'} on {change.cluster}"
        if change.action in (Action.DELETE, Action.ORPHAN):
            message = f"{change.action} {copies}, because {change.cause}"
            inform(snapshot.clients.hub, policy.obj, "Withdrawn", message)
        else:
            message = f"repaired {copies}: {change.cause}"
            warn(snapshot.clients.hub, policy.obj, "DriftRepaired", message)
