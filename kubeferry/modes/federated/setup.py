"""Installs federated types. What KubeFed has installed already is used as it is."""

from contextlib import suppress

from kubeferry.apis import marks
from kubeferry.apis.fieldsets import entries, is_ours
from kubeferry.apis.selectors import Scope
from kubeferry.clusters.hub import FOREIGN_KINDS, await_served, foreign_kinds, new_object
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import CRDS, HUB, NAMESPACES, Key, Object, ResourceType
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Conflict
from kubeferry.modes.federated import manifests as made
from kubeferry.modes.federated.types import DEFAULT_NAMESPACE, TYPE_CONFIG


def manifests(namespace: str) -> list[Object]:
    namespace = namespace or DEFAULT_NAMESPACE
    pairs = [(target, made.federated_type(target)) for target in made.DEFAULT_TYPES]
    return [
        _namespace(namespace),
        made.type_config_crd(),
        made.preference_crd(),
        *(made.federated_crd(*pair) for pair in pairs),
        *(made.type_config(*pair, namespace) for pair in pairs),
        _switch(namespace),
    ]


def install(hub: Client, namespace: str) -> str:
    """Installs the default federated types. Returns the namespace of the FederatedTypeConfigs."""
    present = foreign_kinds(hub).get(TYPE_CONFIG.name)
    if present and namespace not in ("", present):
        raise BadInput(
            f"federated types are installed in {present} already; leave out the namespace"
        )
    namespace = present or namespace or DEFAULT_NAMESPACE
    with suppress(Conflict):
        hub.create(Key(HUB, NAMESPACES, "", namespace), _namespace(namespace))
    pairs = [(target, made.federated_type(target)) for target in made.DEFAULT_TYPES]
    for crd in (made.type_config_crd(), *(made.federated_crd(*pair) for pair in pairs)):
        _ensure_crd(hub, crd)
    _ensure_crd(hub, made.preference_crd())
    await_served(hub, [TYPE_CONFIG.gvr, *(federated.gvr for _, federated in pairs)])
    configs = _configs(hub, namespace)
    for target, federated in pairs:
        # Keep an existing config: it may name another version of the type, or be disabled.
        if not (_config_of(configs, "federatedType", federated) or target.gvr.type in configs):
            _create_config(hub, target, federated, namespace)
    hub.apply(FOREIGN_KINDS, _switch(namespace))
    return namespace


def enable(hub: Client, name: str, group: str) -> str:
    """Federates the type called `name`, and returns its federated kind."""
    namespace = foreign_kinds(hub).get(TYPE_CONFIG.name)
    if not namespace:
        raise BadInput("federated types are not installed; run `kubeferry install --kubefed`")
    target, configs = hub.discovery.by_name(name), _configs(hub, namespace)
    if not target.watchable or f".{target.gvr.group}".endswith((f".{marks.DOMAIN}", ".kubefed.io")):
        raise BadInput(f"{target.kind} cannot be federated")
    if config := _config_of(configs, "targetType", target):
        hub.patch(Key.of(HUB, TYPE_CONFIG.gvr, config), {"spec": {"propagation": "Enabled"}})
        return str(config["spec"]["federatedType"]["kind"])
    federated = made.federated_type(target, group)
    if taken := _config_of(configs, "federatedType", federated):
        raise BadInput(
            f"{federated.gvr.type} stands for {taken['metadata']['name']} already; "
            "choose another group with --federated-group"
        )
    _ensure_crd(hub, made.federated_crd(target, federated))
    await_served(hub, [federated.gvr])
    _create_config(hub, target, federated, namespace)
    return federated.kind


def _ensure_crd(hub: Client, crd: Object) -> None:
    """Applies the CRD, unless someone else, such as KubeFed, installed it."""
    key = Key.of(HUB, CRDS, crd)
    live = hub.get(key)
    if live is None or any(map(is_ours, entries(live))):
        hub.apply(key, crd)


def _configs(hub: Client, namespace: str) -> dict[str, Object]:
    found = hub.list(Scope(HUB, TYPE_CONFIG.gvr, namespace), metadata_only=False)
    return {each["metadata"]["name"]: each for each in found}


def _config_of(configs: dict[str, Object], field: str, served: ResourceType) -> Object | None:
    wanted = served.gvr.group, served.gvr.resource
    for config in configs.values():
        named = config["spec"].get(field, {})
        if (named.get("group", ""), named.get("pluralName")) == wanted:
            return config
    return None


def _create_config(hub: Client, target: ResourceType, federated: ResourceType, where: str) -> None:
    config = made.type_config(target, federated, where)
    hub.create(Key.of(HUB, TYPE_CONFIG.gvr, config), config)


def _namespace(name: str) -> Object:
    return new_object(Key(HUB, NAMESPACES, "", name), "Namespace")


def _switch(namespace: str) -> Object:
    """Returns the ConfigMap that switches federated types on."""
    return new_object(FOREIGN_KINDS, "ConfigMap", data={TYPE_CONFIG.name: namespace})
