"""Confirms a policy's held deletions through an annotation, which its controller acts on."""

import secrets
from collections.abc import Sequence

from kubeferry.apis import marks
from kubeferry.apis.settings import Settings
from kubeferry.clusters.hub import connect_hub
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import Object
from kubeferry.engine.snapshot.loading import read_policy
from kubeferry.fleet.policies import find_policy
from kubeferry.fleet.waiting.polling import Wait, poll


class Hold:
    def __init__(self, settings: Settings, words: Sequence[str], namespace: str | None) -> None:
        self._hub = connect_hub(settings)
        #: As last read.
        self.policy = find_policy(self._hub, words, namespace)
        self._confirmed: list[Object] = []
        self._were_all_listed = False

    @property
    def is_held(self) -> bool:
        return bool(self.policy.held_on)

    @property
    def copies(self) -> list[Object]:
        return list(self.policy.status.get("heldCopies", ()))

    def wait_for_list(self, timeout: float, wait: Wait = poll) -> None:
        """Waits until the workers have found all the copies that are held."""

        def is_listed() -> bool:
            return not self.is_held or self.policy.suspended or "heldDigest" in self.policy.status

        def awaited() -> str:
            is_done = not self._refresh() or is_listed()
            return "" if is_done else "the workers are still finding the held copies"

        if not is_listed():
            wait(awaited, timeout)

    def confirm(self, timeout: float, wait: Wait = poll) -> None:
        """Confirms the copies as last read. Raises if the held copies have changed since."""
        policy, status = self.policy, self.policy.status
        if policy.suspended:
            raise BadInput(f"{policy.ref} is suspended; resume it first")
        self._confirmed = self.copies
        self._were_all_listed = status.get("heldCount", 0) <= len(self.copies)
        # The digest ties the request to the spec and the copies that the user saw.
        request = f"{status.get('heldDigest', '')} {secrets.token_hex(4)}"
        self._hub.patch(policy.key, {"metadata": {"annotations": {marks.PRUNE_REQUEST: request}}})

        def awaited() -> str:
            if not self._refresh():
                return ""
            answer = self.policy.status.get("pruneRequest", {})
            if answer.get("value") != request:
                return "the request stands, but no worker has acted on it yet"
            if not answer.get("confirmed"):
                raise KubeferryError(
                    f"{policy.ref} or its held copies have just changed, so nothing is confirmed; "
                    "look again, and repeat this"
                )
            return ""

        wait(awaited, timeout)

    def wait_for_end(self, timeout: float, wait: Wait = poll) -> None:
        def awaited() -> str:
            if not (self._refresh() and self.is_held):
                return ""
            if not all(map(self._may_be_confirmed, self.copies)):
                raise KubeferryError(f"copies are held again: {self.policy.ready.message}")
            return f"copies on {', '.join(self.policy.held_on)} are still held"

        wait(awaited, timeout)

    def _may_be_confirmed(self, copy: Object) -> bool:
        # The status lists only the first copies of a long list, so others may follow them.
        names = ("cluster", "kind", "namespace", "name") if self._were_all_listed else ()
        return any(
            all(each.get(name) == copy.get(name) for name in (*names, "reason"))
            for each in self._confirmed
        )

    def _refresh(self) -> bool:
        """Returns False if the policy has gone, as a deleted one does once its hold ends."""
        found = read_policy(self._hub, self.policy.kind, self.policy.key)
        self.policy = found or self.policy
        return found is not None
