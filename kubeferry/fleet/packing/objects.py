"""How `pack` identifies objects, and names them in messages."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from kubeferry.core.keys import Object
from kubeferry.core.words import some

_MOST_NAMED = 5


class Identity(NamedTuple):
    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Object, default_namespace: str) -> Self:
        group, metadata = obj["apiVersion"].rpartition("/")[0], obj["metadata"]
        return cls(
            group, obj["kind"], metadata.get("namespace", default_namespace), metadata["name"]
        )


def in_namespace(obj: Object, default_namespace: str) -> Object:
    """Returns the object with its namespace spelled out, so that it can be compared."""
    return obj | {"metadata": {"namespace": default_namespace} | obj["metadata"]}


def names(objects: Iterable[Object]) -> str:
    return some((f"{obj['kind']}/{obj['metadata']['name']}" for obj in objects), _MOST_NAMED)
