"""Parses object names, as kubectl takes them or as `status` prints them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Key, ResourceType

if TYPE_CHECKING:
    from kubeferry.kube.client import Client

_VERSIONED = re.compile(r"([^.]+)\.v\d+(?:(?:alpha|beta)\d+)?\.(.*)")


class UnknownType(BadInput):
    reason = "TypeNotServed"


@dataclass(frozen=True)
class ObjectName:
    kind: str
    namespace: str
    name: str

    @classmethod
    def parse(cls, words: Sequence[str], namespace: str | None, example: str) -> Self:
        """Parses KIND/NAME, KIND NAME or KIND/NAMESPACE/NAME."""
        parts = words[0].split("/") if len(words) == 1 else words
        match parts:
            case [kind, name] if kind and name and "/" not in kind + name:
                return cls(kind, namespace or "", name)
            case [kind, inner, name] if all(parts) and len(words) == 1:
                if namespace and namespace != inner:
                    raise BadInput(f"{words[0]} is not in namespace {namespace}; leave out -n")
                return cls(kind, inner, name)
        raise BadInput(f"{' '.join(words)!r} does not name one object; write it as {example}")

    def type_on(self, client: "Client", others: Iterable[ResourceType] = ()) -> ResourceType:
        """`others` are types that the cluster need not serve."""
        # Drop the version in a name like deployments.v1.apps. A key's ID does not depend on it.
        kind = _VERSIONED.sub(r"\1.\2", self.kind.lower())
        try:
            return client.discovery.by_name(kind)
        except BadInput as error:
            # kubectl also takes the start of a group, as in ingresses.networking.
            word, _, group = kind.partition(".")
            for served in client.discovery.everything() if group else ():
                if word in served.aliases and served.gvr.group.startswith(group):
                    return served
            for served in others:
                is_named = word in (served.kind.lower(), served.gvr.resource)
                if is_named and served.gvr.group.startswith(group):
                    return served
            raise UnknownType(str(error)) from None

    def key(self, cluster: str, served: ResourceType, default_namespace: str) -> Key:
        prefix = f"{self.namespace or default_namespace}/" if served.namespaced else ""
        return Key.parse(cluster, served.gvr, prefix + self.name)
