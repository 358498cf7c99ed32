"""Copies Events about a copy to its source, and turns failed copies into warnings."""

from collections.abc import Iterator, Mapping, Sequence

from kubeferry.apis import marks
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import EVENTS, GVR, Key, Object
from kubeferry.kinds.portable import portable
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import NOT_FOUND, FullCopy, Skip, Warn
from kubeferry.sdk.full_syncer import FullSyncer
from kubeferry.sdk.write_back import CopyObservation

_UNRELATED = Skip("NotSelected", "it is not about one of the policy's copies", is_unrelated=True)


def event_copy(
    syncer: FullSyncer, key: Key, read: Read, kinds: Mapping[str, GVR]
) -> FullCopy | Skip:
    """Returns the Event at `key`, rewritten to be about the source instead of the copy."""
    event = read(key.served_as(EVENTS))
    if event is None:
        return NOT_FOUND
    subject = _subject(syncer, key, event["involvedObject"], read, kinds)
    if subject is None:
        return _UNRELATED
    source, uid = subject
    target = Key(source.cluster, EVENTS, source.namespace, key.name)
    body = {
        name: value
        for name, value in portable(target, event).items()
        if value is not None and name != "related"
    }
    involved = body["involvedObject"] | {"namespace": target.namespace, "uid": uid}
    involved.pop("resourceVersion", None)
    message = body.get("message", "").replace(f"{key.namespace}/", f"{target.namespace}/")
    body |= {"involvedObject": involved, **({"message": message} if message else {})}
    return FullCopy(target, body, makes_namespace=False, shared=True)


def warnings(observations: Sequence[CopyObservation]) -> Iterator[Warn]:
    for observed in observations:
        if failure := observed.failure:
            yield Warn(failure.reason, f"on {observed.target.cluster}: {failure.message}")


def _subject(
    syncer: FullSyncer, key: Key, involved: Object, read: Read, kinds: Mapping[str, GVR]
) -> tuple[Key, str] | None:
    """Returns the key and UID of the source whose copy an Event is about."""
    gvr = kinds.get(involved.get("kind", ""))
    if gvr is None:
        return None
    try:
        target = Key.parse(key.cluster, gvr, f"{key.namespace}/{involved.get('name', '')}")
    except BadInput:
        return None
    live = read(target)
    if not live or involved.get("uid") not in (None, live["metadata"]["uid"]):
        return None
    source = syncer.source_of(target, live)
    return (source, marks.source_uid(live)) if source and source.namespace else None
