"""The Pod Security labels that a member's namespace takes from the hub's.

Without them, a user could run on a member the privileged Pod that the hub would refuse.
"""

from collections.abc import Mapping

from kubeferry.apis import fieldsets, marks
from kubeferry.core.keys import Object

_PREFIX = "pod-security.kubernetes.io/"
_ENFORCE, _ENFORCE_VERSION = f"{_PREFIX}enforce", f"{_PREFIX}enforce-version"
_STRICTNESS = {"privileged": 0, "baseline": 1, "restricted": 2}


def labels(namespace: Object | None) -> dict[str, str]:
    found = marks.labels(namespace) if namespace else {}
    return {name: value for name, value in found.items() if name.startswith(_PREFIX)}


def without_members_own(wanted: Mapping[str, str], live: Object) -> dict[str, str]:
    """Leaves out the labels that another manager set on the member. Its admin has priority."""
    others = [entry for entry in fieldsets.entries(live) if not fieldsets.is_ours(entry)]
    return {
        name: value
        for name, value in wanted.items()
        if not any(fieldsets.has_label(entry, name) for entry in others)
    }


def inheriting(body: Object, on_hub: Object | None, live: Object | None = None) -> Object:
    """Returns the Namespace `body` with the hub's labels, other than those that it sets itself."""
    inherited, own = labels(on_hub), marks.labels(body)
    if inherited.keys() <= own.keys():
        return body
    return _with_labels(body, (without_members_own(inherited, live) if live else inherited) | own)


def at_least(on_hub: Object | None, body: Object) -> Object:
    """Returns the Namespace `body`, enforcing the hub's level unless its own is stricter."""
    floor, own = labels(on_hub), marks.labels(body)
    if _ENFORCE not in floor:
        return body
    levels = floor[_ENFORCE], own.get(_ENFORCE, "")
    enforced = {_ENFORCE: max(levels, key=lambda level: _STRICTNESS.get(level, -1))}
    # An older version of a level checks less, so the version is always the hub's.
    enforced |= {name: floor[name] for name in floor.keys() & {_ENFORCE_VERSION}}
    kept = {name: value for name, value in own.items() if name != _ENFORCE_VERSION}
    return _with_labels(body, kept | enforced)


def _with_labels(body: Object, values: Mapping[str, str]) -> Object:
    return body | {"metadata": body["metadata"] | {"labels": values}}
