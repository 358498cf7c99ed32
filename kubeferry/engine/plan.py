"""Merges what all policies want for one key. It reads, and never writes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from kubeferry.api import marks
from kubeferry.api.digests import digest
from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import Key, Object
from kubeferry.api.masking import mask, secret_values
from kubeferry.api.policy import Policy
from kubeferry.engine.ignored import without
from kubeferry.engine.view import View
from kubeferry.syncers.base import Copy, Refusal, Skip, Syncer


@dataclass
class Wanted:
    """One address, and the policy that won it."""

    policy: Policy
    wish: Copy | Refusal
    #: Of all that would be applied, but for ignored fields. Empty for a refusal.
    digest: str
    losers: list[Policy] = field(default_factory=list)


class Plan:
    def __init__(self, view: View, key: Key) -> None:
        self.view = view
        self.key = key
        self.wanted: dict[str, Wanted] = {}
        self.skips: list[tuple[Policy, Skip]] = []
        self._reads: dict[Key, Object | None] = {}
        for syncer in view.incomplete:
            in_reach = syncer.policy.key.namespace in ("", key.namespace)
            if in_reach and key.gvr.group in syncer.unresolved:
                raise KubeferryError(f"cannot tell yet what {syncer.policy.ref} selects")
        for syncer in view.covering(key):
            for wish in self._wishes(syncer):
                self._merge(syncer.policy, wish)

    @property
    def missing_source(self) -> Key | None:
        """The source, in the version that was read, if it was found not to exist."""
        reads = self._reads.items()
        return next((key for key, obj in reads if obj is None and key.id == self.key.id), None)

    @property
    def source(self) -> tuple[Key, Object] | None:
        reads = self._reads.items()
        return next(((key, obj) for key, obj in reads if obj and key.id == self.key.id), None)

    @property
    def reporter(self) -> Wanted | None:
        """The one copy that reports back. Two would take turns at the source for ever."""
        reporting = (
            each
            for each in self.wanted.values()
            if isinstance(each.wish, Copy) and each.wish.reports_back
        )
        return next(reporting, None)

    def mask(self, text: str, *more: Object | None) -> str:
        wishes = (wanted.wish for wanted in self.wanted.values())
        bodies = (wish.body for wish in wishes if isinstance(wish, Copy))
        return mask(text, secret_values(*self._reads.values(), *bodies, *more))

    def _wishes(self, syncer: Syncer) -> Iterable[Copy | Refusal | Skip]:
        if syncer.policy.terminating:
            return [Skip("PolicyDeleted", "the policy is being deleted")]
        wishes = list(syncer.down(self.key, self._read))
        if self.source and marks.is_copy(self.source[1], self.view.hub.id):
            return [Skip("IsACopy", "it is a copy made by this hub, so it is not a source")]
        return wishes

    def _merge(self, policy: Policy, wish: Copy | Refusal | Skip) -> None:
        if isinstance(wish, Skip):
            self.skips.append((policy, wish))
        elif self.view.is_same_object(self.key, wish.address):
            message = "it is the source's own cluster, so the copy would be the source"
            self.skips.append((policy, Skip("OwnSource", message, wish.address.cluster)))
        elif winner := self.wanted.get(wish.address.id):
            winner.losers.append(policy)
        else:
            self.wanted[wish.address.id] = Wanted(policy, wish, self._digest(policy, wish))

    def _digest(self, policy: Policy, wish: Copy | Refusal) -> str:
        if isinstance(wish, Refusal):
            return ""
        hub = self.view.hub
        content = [hub.id, policy.ref, wish.ignored, without(wish.body, wish.ignored)]
        # What is reported back depends on the source as it is, not only on what goes down.
        source = self.source[1]["metadata"] if wish.reports_back and self.source else {}
        return digest([content, wish.status, source.get("resourceVersion")], hub.hash_key)

    def _read(self, key: Key) -> Object | None:
        if key not in self._reads:
            self._reads[key] = self.view.read(key)
        return self._reads[key]
