"""Makes a command's writes on the hub, or through `serve` if the hub forbids them.

The role kubeferry-release cannot write Secrets. On a hub without the admission policy, no role but
kubeferry-edit can patch a policy either.
"""

from collections.abc import Callable
from typing import Any

from kubeferry.apis.policy import Policy
from kubeferry.apis.settings import Settings
from kubeferry.cli.output import wait
from kubeferry.clusters.admission import is_own_refusal
from kubeferry.clusters.server_access import ServerUnusable
from kubeferry.core.keys import Object
from kubeferry.fleet.holds import Hold
from kubeferry.fleet.packing.changes import Changes
from kubeferry.fleet.packing.secret import ENTRY, packed
from kubeferry.fleet.packing.store import PackOutcome, PackRequest, PackResult, store
from kubeferry.fleet.rollouts import RolloutHandle
from kubeferry.fleet.waiting.refresh import ask_workers
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Forbidden, Unreachable
from kubeferry.server.client import Server


class Writes:
    def __init__(self, hub: Client, settings: Settings) -> None:
        self._hub = hub
        self._settings = settings

    def approve(self, rollout: RolloutHandle, stage: str | None, revision: int | None) -> str:
        stage = rollout.state.stage if stage is None else stage
        revision = rollout.state.revision if revision is None else revision
        shown = {"policy": rollout.policy.ref, "stage": stage, "revision": revision}
        return self._act(lambda: rollout.approve(stage, revision, wait), "approve", shown)

    def undo(self, rollout: RolloutHandle, to_revision: int | None) -> str:
        shown = _shown(rollout) | {"toRevision": to_revision}
        return self._act(lambda: rollout.undo(to_revision, wait), "undo", shown)

    def retry(self, rollout: RolloutHandle) -> str:
        return self._act(lambda: rollout.retry(wait), "retry", _shown(rollout))

    def confirm(self, hold: Hold, timeout: float) -> None:
        shown = {"policy": hold.policy.ref, "digest": hold.digest}
        self._act(lambda: hold.confirm(timeout, wait), "prune", shown)

    def ask_workers(self, policy: Policy) -> None:
        self._act(lambda: ask_workers(self._hub, policy), "refresh", {"policy": policy.ref})

    def pack(self, request: PackRequest) -> PackResult:
        key = request.key
        try:
            return store(self._hub, request)
        except Forbidden as refusal:
            body = {
                "namespace": key.namespace,
                "name": key.name,
                "manifests": packed(request.objects, key.namespace, key.name)["data"][ENTRY],
                "prune": request.prune,
                "changeCause": request.cause,
            }
            reply = self._post("/pack", body, refusal)
        changes = Changes.from_document(reply, key.namespace)
        outcome = PackOutcome(reply["outcome"])
        return PackResult(outcome, changes, reply["unreadable"], reply["unconfirmed"])

    def _act(self, on_hub: Callable[[], str | None], action: str, body: Object) -> str:
        try:
            return on_hub() or ""
        except Forbidden as refusal:
            return str(self._post(f"/policy/{action}", body, refusal)["message"])

    def _post(self, path: str, body: Object, refusal: Forbidden) -> Any:
        try:
            return Server.find(self._hub, self._settings).post(path, body)
        except (ServerUnusable, Unreachable) as error:
            if is_own_refusal(refusal):
                raise refusal from None
            raise Forbidden(f"{refusal}; and kubeferry's server cannot help: {error}") from None


def _shown(rollout: RolloutHandle) -> Object:
    return {"policy": rollout.policy.ref, "revision": rollout.state.revision or None}
