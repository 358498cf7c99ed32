"""The public Celery tasks: their names and arguments."""

from dataclasses import dataclass
from typing import Any, Self

from marshmallow import RAISE, ValidationError, fields

from kubeferry.apis.kinds import cluster_name
from kubeferry.apis.model import Model, declare, text
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import DNS_LABEL, GVR, Key

RECONCILE = "kubeferry.reconcile"
RESYNC = "kubeferry.resync"
#: In the summary of a resync, the clusters that it left out follow this.
NOT_LISTED = "; not listed, as unreachable: "
#: This task is not public. Only workers send it.
PATROL = "kubeferry.patrol"
#: This task is not public. It reconciles a policy or a RemoteCluster, and is hidden from Flower.
RECONCILE_OWN = "kubeferry.reconcile-own"
#: These tasks are not public. A fetch's key is a URL, and a render's is a policy's full name.
FETCH, RENDER = "kubeferry.fetch", "kubeferry.render"
#: This task is not public. Its key is a policy's full name and a receiver's Secret.
NOTIFY = "kubeferry.notify"
#: These tasks are not public. A key is a policy's full name, a cluster, and for a query its check.
CHECK_QUERY, CHECK_JOBS = "kubeferry.check-query", "kubeferry.check-jobs"
#: These may be slow, so they have a queue and threads of their own.
BACKGROUND_TASKS = (CHECK_QUERY, CHECK_JOBS, FETCH, RENDER, NOTIFY)


class _GVRField(fields.Field[GVR]):
    def _deserialize(self, value: Any, *_: Any, **__: Any) -> GVR:
        try:
            return GVR.parse(str(value))
        except BadInput as error:
            raise ValidationError(str(error)) from None


class _Arguments(Model):
    unknown = RAISE

    @classmethod
    def from_call(cls, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Self:
        if positional:
            raise BadInput("arguments must be given as keywords")
        return cls.load({name: value for name, value in keywords.items() if value is not None})


@dataclass(frozen=True, kw_only=True)
class ReconcileArguments(_Arguments):
    cluster: str = declare(cluster_name(), "The source's cluster.")
    gvr: GVR = declare(_GVRField(), "The source's type.")
    name: str = declare(fields.String(), "NAMESPACE/NAME, or NAME if cluster-scoped.")

    @property
    def key(self) -> Key:
        return Key.parse(self.cluster, self.gvr, self.name)


@dataclass(frozen=True, kw_only=True)
class ResyncArguments(_Arguments):
    cluster: str = declare(cluster_name(), "Only objects with a source or a copy there.", "")
    gvr: GVR | None = declare(_GVRField(), "Only this type.", None)
    namespace: str = declare(text(DNS_LABEL, "a namespace name"), "Only this namespace.", "")
    prune: bool = declare(
        fields.Boolean(), "Also delete the copies that are held, or have no policy.", False
    )
    periodic: bool = declare(
        fields.Boolean(), "List a cluster that has an agent only about every six hours.", False
    )


@dataclass(frozen=True, kw_only=True)
class PatrolArguments(_Arguments):
    policy: str = declare(fields.String(), "The policy's full name, such as Propagation/shop/web.")
