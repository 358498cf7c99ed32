"""A whole sync mode: it keeps a hub namespace's ConfigMaps on a member, under other names."""

from dataclasses import dataclass, replace

from kubeferry.api.footprint import Footprint
from kubeferry.api.keys import CONFIGMAPS, HUB
from kubeferry.api.kinds import Kind, Spec, cluster_name
from kubeferry.api.model import declare
from kubeferry.api.policy import PolicyStatus
from kubeferry.api.selectors import Scope, namespace_name
from kubeferry.syncers.base import Patrol, Syncer
from kubeferry.syncers.portable import portable
from kubeferry.syncers.wishes import NOT_FOUND, Copy


@dataclass(frozen=True, kw_only=True)
class ArchiveSpec(Spec):
    origin: str = declare(namespace_name(), "The hub's namespace.")
    cluster: str = declare(cluster_name(), "The member that keeps the copies.")


ARCHIVE = Kind("Archive", "Keeps ConfigMaps on a member.", ArchiveSpec, PolicyStatus)


class ArchiveSyncer(Syncer):
    def __init__(self, policy, surroundings):
        super().__init__(policy, surroundings)
        self.spec = spec = self.read_spec(ArchiveSpec)
        if spec and self.find_cluster("spec.cluster", spec.cluster, "Member"):
            self.sources = [Scope(HUB, CONFIGMAPS, spec.origin)]
            self.footprint = Footprint.of([CONFIGMAPS], [spec.cluster])
            self.patrol = Patrol(seconds=1, cluster=HUB)

    def addresses(self, key, cluster):
        yield replace(key, cluster=cluster, name=f"{key.name}-archived")

    def down(self, key, read):
        (address,) = self.addresses(key, self.spec.cluster)
        source = read(key)
        yield Copy(address, portable(address, source)) if source else NOT_FOUND
