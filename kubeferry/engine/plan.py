"""Merges what all policies want for one key. It reads, and never writes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from kubeferry.api import marks
from kubeferry.api.digests import digest
from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import Key, Object
from kubeferry.api.masking import mask, secret_values
from kubeferry.api.policy import Policy
from kubeferry.engine.ignored import without
from kubeferry.engine.reader import Reader
from kubeferry.engine.view import View
from kubeferry.syncers.base import Syncer
from kubeferry.syncers.wishes import Copy, Finalizer, Later, Refusal, Removal, Skip, Warn, Wish


@dataclass
class Wanted:
    """One address, and the policy that won it."""

    policy: Policy
    wish: Copy | Refusal
    #: Of all that would be applied, but for ignored fields. Empty for a refusal.
    digest: str
    losers: list[Policy] = field(default_factory=list)


class Plan:
    def __init__(self, view: View, key: Key, read: Reader | None = None) -> None:
        self.view = view
        self.key = key
        self.read = read or Reader(view)
        self.syncers = view.covering(key)
        #: These two go by the ID of the address, and have none in common.
        self.wanted: dict[str, Wanted] = {}
        self.removals: dict[str, tuple[Policy, Removal]] = {}
        self.skips: list[tuple[Policy, Skip]] = []
        self.finalizers: list[str] = []
        self.warnings: list[Warn] = []
        self.due_in: float | None = None
        for syncer in view.incomplete:
            if syncer.policy.reach in ("", key.namespace) and key.gvr.group in syncer.unresolved:
                raise KubeferryError(f"cannot tell yet what {syncer.policy.ref} selects")
        for syncer in self.syncers:
            for wish in self._wishes(syncer):
                self._merge(syncer.policy, wish)
        for address_id in self.removals.keys() & self.wanted.keys():
            del self.removals[address_id]

    @property
    def missing_source(self) -> Key | None:
        """The source, in the version that was read, if it was found not to exist."""
        reads = self.read.objects.items()
        return next((key for key, obj in reads if obj is None and key.id == self.key.id), None)

    @property
    def source(self) -> tuple[Key, Object] | None:
        reads = self.read.objects.copy().items()
        return next(((key, obj) for key, obj in reads if obj and key.id == self.key.id), None)

    @property
    def clusters(self) -> set[str]:
        wanted = {each.wish.address.cluster for each in self.wanted.values()}
        return wanted | {removal.address.cluster for _, removal in self.removals.values()}

    def wanted_on(self, cluster: str) -> list[Wanted]:
        return self._by_cluster.get(cluster, [])

    @cached_property
    def _by_cluster(self) -> dict[str, list[Wanted]]:
        found: dict[str, list[Wanted]] = {}
        for each in self.wanted.values():
            found.setdefault(each.wish.address.cluster, []).append(each)
        return found

    def doubt(self, address: Key) -> Skip | None:
        """Why the lack of a wish for this copy is no reason to delete it."""
        doubts = (skip for _, skip in self.skips if not skip.is_proof)
        return next((skip for skip in doubts if skip.cluster in ("", address.cluster)), None)

    def mask(self, text: str, *more: Object | None) -> str:
        wishes = (wanted.wish for wanted in self.wanted.values())
        bodies = (wish.body for wish in wishes if isinstance(wish, Copy))
        return mask(text, secret_values(*self.read.objects.copy().values(), *bodies, *more))

    def _wishes(self, syncer: Syncer) -> Iterable[Wish]:
        if syncer.policy.terminating:
            return [Skip("PolicyDeleted", "the policy is being deleted")]
        wishes = list(syncer.down(self.key, self.read))
        if self.source and marks.is_copy(self.source[1], self.view.hub.id):
            skip = Skip("IsACopy", "it is a copy made by this hub, so it is not a source")
            return [skip, *(wish for wish in wishes if isinstance(wish, Warn))]
        return wishes

    def _merge(self, policy: Policy, wish: Wish) -> None:
        match wish:
            case Skip():
                self.skips.append((policy, wish))
            case Later(seconds):
                self.due_in = min(seconds, self.due_in or seconds)
            case Finalizer(name):
                self.finalizers += [] if policy.suspended else [name]
            case Warn():
                self.warnings += [] if policy.suspended else [wish]
            case _ if self.view.is_same_object(self.key, wish.address):
                message = "it is the source's own cluster, so the copy would be the source"
                self.skips.append((policy, Skip("OwnSource", message, wish.address.cluster)))
            case Removal(address):
                self.removals.setdefault(address.id, (policy, wish))
            case _ if winner := self.wanted.get(wish.address.id):
                winner.losers.append(policy)
            case _:
                self.wanted[wish.address.id] = Wanted(policy, wish, self._digest(policy, wish))

    def _digest(self, policy: Policy, wish: Copy | Refusal) -> str:
        if isinstance(wish, Refusal):
            return ""
        hub = self.view.hub
        body = wish.body if wish.mutable else without(wish.body, wish.ignored)
        return digest([hub.id, policy.ref, wish.ignored, body, wish.status], hub.hash_key)
