"""Suspends and resumes policies and clusters."""

from collections.abc import Sequence

from kubeferry.apis.settings import Settings
from kubeferry.app import registry
from kubeferry.clusters.hub import connect_hub, read_hub
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import HUB, Key, Object
from kubeferry.engine.snapshot.loading import kind_scopes, read_kinds
from kubeferry.fleet.names import ObjectName
from kubeferry.kube.errors import NotFound


def set_suspended(
    settings: Settings, words: Sequence[str], namespace: str | None, suspended: bool
) -> str:
    """Suspends or resumes the named policy or cluster, and returns its full name."""
    named = ObjectName.parse(words, namespace, example="propagation/web or remotecluster/eu")
    hub = connect_hub(settings)
    read_hub(hub)
    served, scopes = named.type_on(hub), kind_scopes(hub, registry())
    kind = registry().kind_of(Key(HUB, served.gvr, "", named.name))
    if kind is None:
        raise BadInput(f"a {served.kind} cannot be suspended; name a policy or a RemoteCluster")
    if kind.foreign and kind not in scopes:
        raise BadInput(f"{kind.name}s are not installed; run `{kind.foreign.install_command}`")
    key = named.key(HUB, served, scopes[kind].namespace or hub.kubeconfig.namespace)
    spec: Object = {"suspend": suspended}
    if kind.foreign:
        spec = {kind.foreign.switch: "Disabled" if suspended else "Enabled"}
    try:
        hub.patch(key.served_as(kind.gvr), {"spec": spec})
    except NotFound:
        raise BadInput(f"there is no {kind.name} {key.path}; see `kubeferry status`") from None
    return f"{kind.name}/{key.path}"


def suspension_by_name(settings: Settings) -> dict[str, bool]:
    """Returns whether each cluster and policy is suspended, by its full name."""
    hub = connect_hub(settings)
    clusters, policies = read_kinds(hub, kind_scopes(hub, registry()))
    states = {f"RemoteCluster/{name}": each.spec.suspend for name, each in clusters.items()}
    return states | {ref: each.suspended for ref, each in policies.items()}
