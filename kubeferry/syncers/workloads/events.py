"""Events about copies, brought back onto their sources, and warnings of our own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kubeferry.api import marks
from kubeferry.api.errors import BadInput
from kubeferry.api.keys import EVENTS, GVR, Key, Object
from kubeferry.syncers.base import Read, Syncer
from kubeferry.syncers.portable import portable
from kubeferry.syncers.replies import Fate
from kubeferry.syncers.wishes import NOT_FOUND, Copy, Skip, Warn

_UNRELATED = Skip("NotSelected", "it is not about one of the policy's copies")


@dataclass(frozen=True)
class Subject:
    """The source that an Event's object is the copy of."""

    key: Key
    uid: str


def event_copy(syncer: Syncer, key: Key, read: Read, kinds: Mapping[str, GVR]) -> Copy | Skip:
    event = read(key.served_as(EVENTS))
    if event is None:
        return NOT_FOUND
    subject = _subject(syncer, key, event["involvedObject"], read, kinds)
    if subject is None:
        return _UNRELATED
    address = Key(subject.key.cluster, EVENTS, subject.key.namespace, key.name)
    body = {
        name: value
        for name, value in portable(address, event).items()
        if value is not None and name != "related"
    }
    involved = body["involvedObject"] | {"namespace": address.namespace, "uid": subject.uid}
    involved.pop("resourceVersion", None)
    message = body.get("message", "").replace(f"{key.namespace}/", f"{address.namespace}/")
    body |= {"involvedObject": involved, **({"message": message} if message else {})}
    return Copy(address, body, makes_namespace=False, shared=True)


def warnings(fates: Sequence[Fate]) -> Iterator[Warn]:
    for fate in fates:
        if failure := fate.failure:
            yield Warn(failure.reason, f"on {fate.address.cluster}: {failure.message}")


def _subject(
    syncer: Syncer, key: Key, involved: Object, read: Read, kinds: Mapping[str, GVR]
) -> Subject | None:
    gvr = kinds.get(involved.get("kind", ""))
    if gvr is None:
        return None
    try:
        address = Key.parse(key.cluster, gvr, f"{key.namespace}/{involved.get('name', '')}")
    except BadInput:
        return None
    live = read(address)
    if not live or involved.get("uid") not in (None, live["metadata"]["uid"]):
        return None
    source = syncer.source_of(address, live)
    return Subject(source, marks.source_uid(live)) if source and source.namespace else None
