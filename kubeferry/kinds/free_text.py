"""Withholds an object's free text: every string and number that is not known to be harmless.

A chart can encode a Secret's value in any way, so no search for the value can find it. What stays
is the object's structure, its booleans, and the fields that say what it is and how it is doing.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

from kubeferry.apis import marks
from kubeferry.core.keys import GVR, Object
from kubeferry.kinds.rules import is_custom
from kubeferry.telemetry.redaction import MASK, mask

#: An item of a list goes by its name, in a tuple so that it is no field, or else by its position.
Step = str | int | tuple[object]
Path = tuple[Step, ...]

# A shorter text could be anywhere by chance.
_SHORTEST = 6

_IMAGES_AND_REPLICAS = re.compile(r"image|(min|max)?[rR]eplicas")
#: In a type that Kubernetes defines, these are names, ports and fixed choices.
_BUILT_IN_FIELDS = re.compile(
    r"""
      name | namespace | kind | apiVersion | apiGroups? | resources | verbs | fieldPath
    | (claim|node|secret|service|serviceAccount|\w+Class|volume)Name | serviceAccount
    | (container|node|target)?[pP]ort | protocol | scheme | type | operator | effect | \w+Policy
    | accessModes | volumeMode | cpu | memory | storage | \w+(Seconds|Threshold|Limit)
    | max(Surge|Unavailable) | minAvailable | defaultMode | schedulerName | terminationMessagePath
    | mountPath | topologyKey | clusterIPs? | ipFamilies | sessionAffinity | revision
    """,
    re.VERBOSE,
)
_CUSTOM_STATUS_FIELDS = re.compile(
    r"phase|state|status|type|reason|message|observedGeneration|lastTransitionTime|\w*[rR]eplicas"
)
_COMMON_LABELS = re.compile(
    r"""
      app | release | chart | helm\.sh/(chart|hook[\w-]*) | app\.kubernetes\.io/[\w-]+
    | (pod-template|controller-revision)-hash | (batch\.kubernetes\.io/)?(job-name|controller-uid)
    | statefulset\.kubernetes\.io/pod-name | deployment\.kubernetes\.io/[\w-]+
    | kubernetes\.io/change-cause
    """,
    re.VERBOSE,
)
_OWNERSHIP_MARKS = marks.ALL - {marks.SOURCE_ITEMS}
_LABEL_MAPS = frozenset({"labels", "annotations", "matchLabels", "selector", "nodeSelector"})
#: Their keys are the user's, so a key such as `name` says nothing about its value.
_DATA_MAPS = frozenset(
    {"data", "binaryData", "stringData", "parameters", "options", "volumeAttributes"}
)
#: In these, `key` is the name of something else.
_KEY_REFERENCES = ("secretKeyRef", "configMapKeyRef", "tolerations")


class FreeText:
    def __init__(self, secrets: Collection[str] = (), public: Collection[object] = ()) -> None:
        """`secrets` are withheld in any field. `public` are values that the reader has anyway."""
        self._secrets = secrets
        self._public = public

    def withheld(self, obj: Object) -> Object:
        return self._replaced(obj, lambda *_: MASK)

    def withheld_pair(self, before: Object, after: Object) -> tuple[Object, Object]:
        """Marks the values that differ, so that a diff still shows where the changes are."""

        def side(obj: Object, other: Object, word: str) -> Object:
            others = dict(_leaves(other))
            return obj and self._replaced(
                obj, lambda path, it: MASK if others.get(path, it) == it else f"{MASK} ({word})"
            )

        return side(before, after, "before"), side(after, before, "after")

    def quotable(self, obj: Object, *related: Object) -> set[str]:
        """Returns what to mask in messages about `obj`, which may quote it or `related` objects.

        What `obj` shows anyway is left out: messages need it, and masking it would give it away.
        """
        found, shown = set[str](), self._shown(obj)
        for each in (obj, *related):
            for _, value in self._free(each):
                if str(value) not in shown:
                    found.update(_quoted_forms(value))
        text = " ".join(shown)
        return {it for it in (*found, *self._secrets) if it not in text or mask(text, [it]) == text}

    def _shown(self, obj: Object) -> set[str]:
        free = dict(self._free(obj))
        leaves = _leaves(obj | {"status": None})
        return {str(value) for path, value in leaves if path not in free}

    def _free(self, obj: Object) -> Iterator[tuple[Path, Any]]:
        group, _, version = obj.get("apiVersion", "").rpartition("/")
        is_built_in = not is_custom(GVR(group, version, ""))
        for path, value in _leaves(obj):
            if _is_identity(path) or value == "":
                continue
            is_shown = value in self._public or _is_harmless(path, is_built_in)
            if not is_shown or (str(value) in self._secrets and path[0] != "status"):
                yield path, value

    def _replaced(self, obj: Object, replacement: Callable[[Path, object], str]) -> Object:
        free = dict(self._free(obj))
        long_secrets = [each for each in self._secrets if len(each) >= _SHORTEST]

        def visit(value: Any, path: Path) -> Any:
            if isinstance(value, dict):
                has_own_keys = path and (path[-1] in _DATA_MAPS or path[-1] in _LABEL_MAPS)
                return {
                    mask(name, long_secrets) if has_own_keys else name: visit(it, (*path, name))
                    for name, it in value.items()
                }
            if isinstance(value, list):
                return [visit(inner, (*path, step)) for step, inner in _items(value)]
            return replacement(path, value) if path in free else value

        replaced: Object = visit(obj, ())
        return replaced


def values_in(value: object) -> set[object]:
    """Returns the strings and numbers in a JSON value."""
    return {each for _, each in _leaves(value)}


def _is_identity(path: Path) -> bool:
    if path[0] == "metadata":
        # The keys in managedFields contain values, so callers drop that field.
        return path[1] not in _LABEL_MAPS or path[-1] in _OWNERSHIP_MARKS
    return path[0] in ("apiVersion", "kind")


def _is_harmless(path: Path, is_built_in: bool) -> bool:
    *parents, field = (each for each in path if isinstance(each, str))
    if path[0] == "status":
        return is_built_in or bool(_CUSTOM_STATUS_FIELDS.fullmatch(field))
    if _DATA_MAPS.intersection(parents):
        return False
    if _LABEL_MAPS.intersection(parents):
        return bool(_COMMON_LABELS.fullmatch(field))
    is_reference = field in ("name", "key") and bool(parents) and parents[-1] in _KEY_REFERENCES
    is_listed = is_built_in and _BUILT_IN_FIELDS.fullmatch(field)
    return bool(is_reference or is_listed or _IMAGES_AND_REPLICAS.fullmatch(field))


def _quoted_forms(value: object) -> Iterator[str]:
    """A short text counts only in quotes, and a small number not at all."""
    if not isinstance(value, str):
        yield from [str(value)] if len(str(value)) > 3 else []
    elif len(value) < _SHORTEST:
        yield from (f'"{value}"', f"'{value}'")
    else:
        lines = [line.strip() for line in value.splitlines()]
        assigned = (re.split(r"=|: ", line, maxsplit=1)[-1].strip(" \"'") for line in lines)
        forms = (value, json.dumps(value, ensure_ascii=False)[1:-1], *lines, *assigned)
        yield from (each for each in forms if len(each) >= _SHORTEST)


def _leaves(value: object, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, (*path, name))
    elif isinstance(value, list):
        for step, inner in _items(value):
            yield from _leaves(inner, (*path, step))
    elif value is not None and not isinstance(value, bool):
        yield path, value


def _items(items: list[Any]) -> Iterator[tuple[Step, Any]]:
    names = [each.get("name") if isinstance(each, dict) else None for each in items]
    has_names = all(isinstance(it, str) for it in names) and len(set(names)) == len(names)
    for at, item in enumerate(items):
        yield ((names[at],) if has_names else at), item
