"""What `suspend` and `resume` share."""

from kubeferry.api.errors import BadInput
from kubeferry.api.keys import HUB, Key
from kubeferry.cli.names import kind_and_name
from kubeferry.cli.options import current_settings
from kubeferry.clusters.hub import connect_hub, read_hub
from kubeferry.engine.kinds import kind_of, kind_scopes
from kubeferry.kube.errors import NotFound


def set_suspended(subject: str, namespace: str | None, suspended: bool) -> str:
    """Returns the object's full name."""
    word, name = kind_and_name(subject, example="propagation/web")
    hub = connect_hub(current_settings())
    read_hub(hub)
    served, scopes = hub.discovery.by_name(word), kind_scopes(hub)
    kind = kind_of(Key(HUB, served.gvr, "", name))
    if kind is None or kind not in scopes:
        raise BadInput(f"a {served.kind} cannot be suspended; name a policy or a RemoteCluster")
    namespace = namespace or scopes[kind].namespace or hub.kubeconfig.namespace
    key = Key.parse(HUB, kind.gvr, f"{namespace}/{name}" if kind.namespaced else name)
    switch = {kind.foreign.switch: "Disabled" if suspended else "Enabled"} if kind.foreign else None
    try:
        hub.patch(key, {"spec": switch or {"suspend": suspended}})
    except NotFound:
        raise BadInput(f"there is no {kind.name} {key.path}; see `kubeferry status`") from None
    return f"{kind.name}/{key.path}"
