"""Which syncer serves which kind of policy."""

from kubeferry.api.kinds import Kind
from kubeferry.api.kubefed import TYPE_CONFIG
from kubeferry.api.propagation import CLUSTER_PROPAGATION, PROPAGATION
from kubeferry.api.reflection import REFLECTION
from kubeferry.api.replication import REPLICATION
from kubeferry.api.tenant import TENANT
from kubeferry.syncers.base import Syncer
from kubeferry.syncers.federated.syncer import FederatedSyncer
from kubeferry.syncers.propagation.syncer import PropagationSyncer
from kubeferry.syncers.reflection.syncer import ReflectionSyncer
from kubeferry.syncers.replication import ReplicationSyncer
from kubeferry.syncers.tenants.syncer import TenantSyncer

SYNCERS: dict[Kind, type[Syncer]] = {
    PROPAGATION: PropagationSyncer,
    CLUSTER_PROPAGATION: PropagationSyncer,
    REPLICATION: ReplicationSyncer,
    REFLECTION: ReflectionSyncer,
    TENANT: TenantSyncer,
    TYPE_CONFIG: FederatedSyncer,
}
