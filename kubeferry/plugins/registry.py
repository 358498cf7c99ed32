"""The modes that a process runs with, and so which kinds are kubeferry's own.

`kubeferry/app.py` makes the registry. Lower layers receive it as an argument, and name no mode.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kubeferry.apis.kinds import Kind
from kubeferry.apis.policy import Policy
from kubeferry.apis.remotecluster import REMOTE_CLUSTER
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import HUB, Key
from kubeferry.plugins.guard import GuardedSyncer
from kubeferry.sdk.context import SyncerContext
from kubeferry.sdk.full_syncer import FullSyncer
from kubeferry.sdk.mode import Mode


@dataclass(frozen=True)
class Plugin:
    #: Its entry point and its package, such as `mode archive (archive 1.0)`.
    name: str
    #: Why it is not in use.
    error: str = ""


class Registry:
    def __init__(
        self,
        modes: Iterable[Mode],
        from_plugins: Iterable[Mode] = (),
        plugins: Sequence[Plugin] = (),
    ) -> None:
        self.plugins = plugins
        self._syncers = {
            kind: mode.syncer for mode in (*modes, *from_plugins) for kind in mode.kinds
        }
        self.policy_kinds = tuple(self._syncers)
        #: kubeferry's own kinds. Their objects on the hub are never sources.
        self.kinds = (REMOTE_CLUSTER, *self.policy_kinds)
        #: The kinds whose CRDs `install` applies. Foreign kinds, which another project defines, are
        #: installed separately.
        self.installed_kinds = tuple(kind for kind in self.kinds if not kind.foreign)
        self._by_type = {kind.gvr.type: kind for kind in self.kinds}
        self._by_name = {kind.name: kind for kind in self.policy_kinds}

    def interpret(self, policy: Policy, context: SyncerContext) -> FullSyncer:
        made = self._syncers[policy.kind]
        is_built_in = issubclass(made, FullSyncer) and not policy.kind.plugin_gvr
        syncer = made(policy, context) if is_built_in else GuardedSyncer(made, policy, context)
        assert isinstance(syncer, FullSyncer)
        # Declaring finds problems, and must be done before other threads share the syncer.
        _ = syncer.declared
        return syncer

    def has_siblings(self, kind: Kind) -> bool:
        """Whether policies of this kind depend on each other."""
        made = self._syncers.get(kind)
        return made is not None and issubclass(made, FullSyncer) and made.sees_other_policies

    def kind_with_siblings(self, ref: str) -> Kind | None:
        """Returns a policy's kind, if policies of that kind depend on each other."""
        kind = self.policy_kind(ref)
        return kind if kind and self.has_siblings(kind) else None

    def kind_of(self, key: Key) -> Kind | None:
        """Returns the kind of a policy's or RemoteCluster's key, or None for a source's key."""
        return self._by_type.get(key.gvr.type) if key.cluster == HUB else None

    def policy_kind(self, ref: str) -> Kind | None:
        """Returns the kind in a policy reference (`Kind/namespace/name`), or None if unknown."""
        return self._by_name.get(ref.partition("/")[0])

    def policy_key(self, ref: str) -> Key | None:
        """Returns the key of the policy that a reference names, or None if it is malformed."""
        kind = self.policy_kind(ref)
        try:
            return Key.parse(HUB, kind.gvr, ref.partition("/")[2]) if kind else None
        except BadInput:
            return None
