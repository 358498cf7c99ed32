"""What Helm puts into rendered manifests besides ordinary objects: hooks, and its own messages."""

import re

from kubeferry.core.hashing import digest
from kubeferry.core.keys import Object

HOOK = "helm.sh/hook"

_PLACED_HOOKS = {"pre-install", "post-install", "pre-upgrade", "post-upgrade", "crd-install"}
_RELEASE_EVENTS = {
    f"{when}-{operation}"
    for when in ("pre", "post")
    for operation in ("install", "upgrade", "rollback", "delete")
}
_TEST_HOOKS = {"test", "test-success", "test-failure"}
# A Job's name becomes a label's value, which has at most 63 characters.
_LONGEST_PREFIX, _SUFFIX_LENGTH = 55, 8

# Some versions of Helm 4 print this before an OCI chart. If several charts are rendered into one
# stream, it would otherwise be read as fields of the previous chart's last object.
_PULL_MESSAGE = re.compile(
    rb"""^(Warning:\ chart\ media\ type\ \S+\ is\ deprecated\r?\n)?
    Pulled:\ \S+\s++
    Digest:\ \S+\s++
    (\S+\ contains\ an\ underscore\.\r?\n\r?\nOCI\ artifact\ references\ (.+\n){4})?
    (?=^---|\Z)""",
    re.MULTILINE | re.VERBOSE,
)


def without_pull_messages(text: bytes) -> bytes:
    """Replaces Helm's pull messages with blank lines, so that line numbers stay correct."""
    if b"Pulled: " not in text:
        return text
    return _PULL_MESSAGE.sub(lambda message: b"\n" * message[0].count(b"\n"), text)


def hook_events(obj: Object) -> set[str]:
    """Returns the events at which Helm runs this hook. An ordinary object has none."""
    events = obj["metadata"].get("annotations", {}).get(HOOK, "")
    return {each.strip().lower() for each in events.split(",")} - {""}


def is_placed(obj: Object) -> bool:
    """Whether the object is copied: an ordinary object, or an install or upgrade hook."""
    events = hook_events(obj)
    return not events or bool(events & _PLACED_HOOKS)


def release_events(obj: Object) -> frozenset[str]:
    """Returns the events of a release at which this hook runs. Tests are not among them."""
    return frozenset(hook_events(obj) & _RELEASE_EVENTS)


def weight(obj: Object) -> int:
    text = obj["metadata"]["annotations"].get(f"{HOOK}-weight", "")
    return int(text) if re.fullmatch(r"[-+]?[0-9]{1,18}", text) else 0


def is_deleted_on_success(obj: Object) -> bool:
    policies = obj["metadata"]["annotations"].get(f"{HOOK}-delete-policy", "")
    return "hook-succeeded" in (each.strip().lower() for each in policies.split(","))


def is_in_release(obj: Object) -> bool:
    """False for a hook that nothing runs: a test, or one with only unknown events."""
    return is_placed(obj) or bool(release_events(obj))


def is_test(obj: Object) -> bool:
    events = hook_events(obj)
    return bool(events) and events <= _TEST_HOOKS


def unknown_event_warning(obj: Object) -> str:
    """Returns a warning if the hook annotation has an event that Helm does not know, or ""."""
    unknown = hook_events(obj) - _PLACED_HOOKS - _RELEASE_EVENTS - _TEST_HOOKS
    if not unknown:
        return ""
    effect = "which is ignored" if is_in_release(obj) else "so it is never placed"
    name = f"{obj['kind']}/{obj['metadata']['name']}"
    return f"{name} has the unknown event {min(unknown)[:40]!r} in {HOOK}, {effect}"


def install_order(obj: Object) -> tuple[int, int]:
    """A sort key in Helm's order: pre hooks, ordinary objects, post hooks. Hooks sort by weight."""
    if not (events := hook_events(obj)):
        return 0, 0
    return 1 if events & {"post-install", "post-upgrade"} else -1, weight(obj)


def generated_name(prefix: str, obj: Object) -> str:
    """Like the API server's `generateName`, but the same content always gets the same name."""
    content = obj | {"metadata": obj["metadata"] | {"name": ""}}
    return prefix[:_LONGEST_PREFIX] + digest(content)[:_SUFFIX_LENGTH]
