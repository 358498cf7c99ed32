"""Which namespaces a Reflection selects, their names on the member, and when to delete one."""

import re

from kubeferry.apis import marks
from kubeferry.apis.peering import is_peer_namespace
from kubeferry.core.errors import NotReadyYet
from kubeferry.core.hashing import digest
from kubeferry.core.keys import DNS_LABEL, HUB, NAMESPACES, Key, Object
from kubeferry.modes.reflection.types import ReflectionSpec
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import FullCopy
from kubeferry.sdk.full_syncer import FullSyncer

_VARIABLE = "${namespace}"
_LONGEST = 63

# Objects that do not count as content: those that every namespace has, and Events.
_STANDARD = {("serviceaccounts", "default"), ("configmaps", "kube-root-ca.crt")}
_EVENT_TYPES = ("events", "events.events.k8s.io")


class Namespaces:
    def __init__(self, spec: ReflectionSpec, hub_id: str) -> None:
        self.spec = spec
        self._hub_id = hub_id
        digits = hub_id if re.match("[0-9a-f]{6}", hub_id) else digest(hub_id)
        self._template = spec.remote_namespace or f"{_VARIABLE}-{digits[:6]}"
        first, *others = map(re.escape, self._template.split(_VARIABLE))
        self._pattern = re.compile(first + ("(.+)" + r"(?:\1)".join(others) if others else ""))

    @property
    def all_map_to_one(self) -> bool:
        """Whether several namespaces would map to the same name on the member."""
        several = self.spec.namespaces is None or len(set(self.spec.namespaces)) > 1
        return several and _VARIABLE not in self._template

    def remote(self, namespace: str) -> str:
        """Returns the namespace's name on the member. A default name is shortened to fit."""
        name = self._template.replace(_VARIABLE, namespace)
        if len(name) > _LONGEST and not self.spec.remote_namespace:
            return self.remote(f"{namespace[:43]}-{digest(namespace)[:12]}")
        return name

    def hub_namespaces(self, remote: str) -> list[str]:
        """Returns the hub namespaces that map to this name.

        With a namespaceSelector, a name that was shortened cannot be traced back.
        """
        if self.spec.namespaces is not None:
            return [name for name in self.spec.namespaces if self.remote(name) == remote]
        match = self._pattern.fullmatch(remote)
        return list(match.groups()) if match else []

    def selects(self, namespace: str, read: Read) -> bool:
        if is_peer_namespace(namespace):
            return False
        if self.spec.namespace_selector is None:
            return namespace in (self.spec.namespaces or ())
        live = read(Key(HUB, NAMESPACES, "", namespace))
        # If the member is the hub itself, do not reflect the namespaces that are copies.
        if live is None or marks.is_copy(live, self._hub_id):
            return False
        return self.spec.namespace_selector.matches(marks.labels(live))


def namespace_copy(target: Key, source: Object) -> FullCopy:
    """Copies only the Pod Security labels. Other labels could change the member's own policies."""
    body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": target.name}}
    return FullCopy(target, body, optional=True, shared=True).with_pod_security_of(source)


def is_namespace_name(name: str) -> bool:
    return len(name) <= _LONGEST and bool(re.fullmatch(DNS_LABEL, name))


def contains_others_objects(syncer: FullSyncer, target: Key, read: Read) -> bool:
    """Returns whether the remote namespace contains objects that are not this policy's copies.

    If it contains only the policy's copies, raises NotReadyYet until they are gone. Deleting the
    namespace would delete them without the checks that each deletion needs.
    """
    has_copies = False
    for key, obj in read.contents(target.cluster, target.name):
        is_standard = key.gvr.type in _EVENT_TYPES or (key.gvr.type, key.name) in _STANDARD
        # Controllers pass our label on to what they make for a copy, such as its Endpoints.
        is_labelled = marks.is_copy(obj, syncer.context.hub_id)
        is_derived = is_labelled and marks.SOURCE not in marks.annotations(obj)
        if is_standard or is_derived:
            continue
        is_ours = marks.annotations(obj).get(marks.POLICY) == syncer.policy.ref
        if not (is_ours and syncer.source_of(key, obj)):
            return True
        has_copies |= not marks.is_terminating(obj)
    if has_copies:
        raise NotReadyYet(f"namespace {target.name} still contains copies")
    return False
