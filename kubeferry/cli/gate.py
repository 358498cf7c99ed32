"""Decides whether one policy has reached its goal, for `wait`.

A status may be older than the last edit, so a status alone decides nothing. The gate confirms it by
reading the copies itself. If it lacks the route or the rights, it asks the workers for a new status
through an annotation on the policy. Neither way needs Redis.
"""

import secrets
import time

from kubeferry.apis import marks
from kubeferry.apis.health import Health
from kubeferry.apis.policy import Policy
from kubeferry.apis.rollout import FAILED_PHASES
from kubeferry.apis.settings import Settings
from kubeferry.app import registry
from kubeferry.cli.readiness import as_workers_see_it
from kubeferry.clusters.credentials import BadCredentials
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.engine.preview.comparison import Comparison
from kubeferry.engine.snapshot.loading import read_policy, read_snapshot
from kubeferry.fleet.releases import why_no_revision
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Forbidden, Unavailable, Unreachable

#: Reasons of Ready that last until someone acts.
MISTAKES = (
    *("AdoptNotAllowed", "InvalidHealthRule", "InvalidManifests", "InvalidSpec", "InvalidSplit"),
    *("KindNotAllowed", "NamespaceNotAllowed", "NotAMember", "NotATenant", "OverrideFailed"),
    *(
        "PolicyConflict",
        "PruneHeld",
        "ReplicasShort",
        "RevisionLost",
        "Suspended",
        "UnknownCluster",
        "UnknownKind",
    ),
)
# Until a mistake has stood this long, a worker may be acting on what was done just before.
_SETTLE_SECONDS = 3
_RECHECK_SECONDS = 2


class Failed(KubeferryError):
    """The policy will not reach its goal until someone acts."""


class Gate:
    def __init__(self, hub: Client, settings: Settings, policy: Policy, with_health: bool) -> None:
        self._hub = hub
        self._settings = settings
        self._with_health = with_health
        #: As last read.
        self.policy = policy
        #: The request that the workers are to answer, once the gate has found that it must ask.
        self._request = ""
        self._mistake = "", 0.0
        self._doubt = "", 0.0

    def awaited(self) -> str:
        """Returns what is still awaited, or "" if nothing is. Raises Failed if it cannot come."""
        try:
            self._read()
            self._check_for_mistake()
            has_failed, awaited = self._reported()
            if awaited and not has_failed:
                return awaited
            return self._confirm(awaited)
        except (Unreachable, Unavailable) as error:
            return str(error)

    def _read(self) -> None:
        found = read_policy(self._hub, self.policy.kind, self.policy.key)
        if found is None or found.terminating:
            raise Failed(f"{self.policy.ref} has been deleted")
        self.policy = found

    def _check_for_mistake(self) -> None:
        ready = self.policy.ready
        mistake = f"{ready.reason}: {ready.message}" if ready.reason in MISTAKES else ""
        if mistake != self._mistake[0]:
            self._mistake = mistake, time.monotonic()
        elif mistake and time.monotonic() - self._mistake[1] > _SETTLE_SECONDS:
            raise Failed(mistake)

    def _reported(self) -> tuple[bool, str]:
        """Returns whether the status reports a failure, and what it says is missing."""
        policy, ready, healthy = self.policy, self.policy.ready, self.policy.healthy
        is_degraded = healthy.reason == Health.DEGRADED and (
            self._with_health or bool(policy.status.get("failures"))
        )
        if ready.reason in FAILED_PHASES:
            return True, f"{ready.reason}: {ready.message}"
        # A rollout judges its own failures, and its clusters may be on their way out of one.
        if is_degraded and (ready.ready or "rollout" not in policy.status):
            return True, f"Degraded: {healthy.message}"
        if not ready.ready:
            has_failed = bool(policy.status.get("failures")) and "rollout" not in policy.status
            return has_failed, f"{ready.reason}: {ready.message}"
        if self._with_health and not any(map(_is_healthy_condition, policy.status["conditions"])):
            raise BadInput(f"{policy.ref} does not assess health; use --for synced")
        if self._with_health and not healthy.ready:
            return False, f"{healthy.reason}: {healthy.message}"
        return False, ""

    def _confirm(self, awaited: str) -> str:
        if self._request:
            if self.policy.status.get("handledRequest") != self.policy.request:
                return "waiting for the workers to compare the copies"
            if awaited.startswith((Health.DEGRADED, *FAILED_PHASES)):
                raise Failed(awaited)
            return awaited
        if time.monotonic() > self._doubt[1]:
            self._doubt = self._look(), time.monotonic() + _RECHECK_SECONDS
            # The status may be behind, so a reported failure is not overruled by one look.
            return self._doubt[0] or awaited
        return self._doubt[0] or awaited or "comparing the copies"

    def _look(self) -> str:
        """Compares the copies with their sources now. Returns the first difference, or ""."""
        try:
            snapshot = as_workers_see_it(read_snapshot(self._hub, self._settings, registry()))
            syncer = snapshot.syncers[self.policy.ref]
            for problem in syncer.checks.problems:
                return problem.message
            if why := why_no_revision(snapshot, syncer):
                return why
            if (ready := syncer.policy.ready).reason in FAILED_PHASES:
                raise Failed(f"{ready.reason}: {ready.message}")
            if not ready.ready and not syncer.policy.status.get("failures"):
                return f"{ready.reason}: {ready.message}"
            comparison = Comparison(snapshot, [self.policy.ref], with_health=self._with_health)
            differences = list(comparison.all_differences())
        except (Unreachable, Forbidden, BadCredentials) as error:
            self._ask_the_workers(error)
            return "waiting for the workers to compare the copies"
        for each in differences:
            if each.is_final:
                raise Failed(f"{each.outcome.reason}: {each}")
        return str(differences[0]) if differences else ""

    def _ask_the_workers(self, obstacle: KubeferryError) -> None:
        request = secrets.token_hex(8)
        try:
            self._hub.patch(
                self.policy.key, {"metadata": {"annotations": {marks.REQUEST: request}}}
            )
        except Forbidden:
            raise BadInput(
                f"cannot read the copies ({obstacle}), nor ask the workers to; "
                f"grant this user `patch` on {self.policy.ref}"
            ) from None
        self._request = request


def _is_healthy_condition(condition: dict[str, str]) -> bool:
    return condition["type"] == "Healthy"
