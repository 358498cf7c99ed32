"""Masks Secrets' values wherever they have ended up: in other objects, in messages and in logs."""

from collections.abc import Collection, Iterator
from functools import cache, partial
from math import inf
from typing import TypeVar, cast

from kubeferry.apis import marks
from kubeferry.core.keys import CONFIGMAPS, GVR, SECRETS, Object
from kubeferry.engine.quoted_secrets import quotable_values
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet.masking import Masker
from kubeferry.fleet.visibility.ownership import Owned
from kubeferry.fleet.visibility.withholding import MayRead, free_text_of
from kubeferry.kinds.free_text import FreeText, values_in
from kubeferry.modes.propagation.sources import StoredSource
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.telemetry.redaction import (
    MASK,
    container_values,
    mask_strings,
    masked_object,
    passwords_in,
)

Value = TypeVar("Value")

_NO_OBJECT: Object = {"metadata": {}}


class SecretValues:
    """Lasts for one request."""

    def __init__(self, snapshot: Snapshot, may_read: MayRead) -> None:
        self._snapshot = snapshot
        self.of_policy = cache(self._of_policy)
        self._free_text = cache(partial(free_text_of, (snapshot,), may_read=may_read))
        self._configmaps = cache(self._configmaps_of)
        self._by_uid: dict[str, set[str]] = {}

    def masked(self, found: Owned) -> Object:
        return masked_whole(masked_object(self.withheld(found)), self.around(found))

    def withheld(self, found: Owned) -> Object:
        """Returns the object without its content, if that may have come from a Secret."""
        free_text = self._free_text_of(found)
        return free_text.withheld(found.obj) if free_text else found.obj

    def text(self, found: Owned, text: str) -> str:
        """Returns a value of the object, or a member's message about it, unless it is withheld."""
        free_text = self._free_text_of(found)
        return MASK if text and free_text and not free_text.shows(text) else text

    def container_names(self, pod: Owned) -> dict[str, str]:
        """Returns what to call each container. One whose name is withheld gets its position."""
        spec = pod.obj["spec"]
        fields = ("containers", "initContainers", "ephemeralContainers")
        names = (each["name"] for field in fields for each in spec.get(field) or ())
        return {
            name: name if self.text(pod, name) == name else f"container-{position}"
            for position, name in enumerate(names, 1)
        }

    def around(self, found: Owned) -> set[str]:
        """Returns the values that the object, its status, its Events or its log may contain."""
        if (free_text := self._free_text_of(found)) is None:
            return self._known(found)
        subject, *owners = (each.obj for each in found.lineage if not each.is_event)
        configmaps = self._configmaps(found.policy, found.key.cluster)
        named = values_in(subject.get("spec"))
        used = [each for each in configmaps if each["metadata"]["name"] in named]
        return self._known(found) | free_text.quotable(subject, *owners, *used)

    def _known(self, found: Owned) -> set[str]:
        if found.uid not in self._by_uid:
            may_leave_namespace = not self._snapshot.policies[found.policy].source_namespace
            used = quotable_values(self._snapshot, found.key, found.obj, inf, may_leave_namespace)
            inherited = self._known(found.parent) if found.parent else set()
            self._by_uid[found.uid] = used | inherited | self.rendered_into(found)
        return self._by_uid[found.uid]

    def rendered_into(self, found: Owned) -> set[str]:
        """Returns the values that the policy's manifests may have put in it, now or earlier.

        The hub forgets a password once it is replaced, but an old ReplicaSet keeps it, and so does
        a copy that waits for a window. Those are recognised by where they are.
        """
        root = found.root
        values = self.of_policy(found.policy, found.key.cluster)
        wanted = self._manifest_of(root)
        if found_in(wanted, values):
            values = values | set(_replaced(root.obj, wanted, values))
            values |= _in_containers(found.obj) - _in_containers(root.obj)
        # Hiding a value that is also the object's name, such as `postgres`, would hide nothing.
        return {each for each in values if each not in found.key.path}

    def _of_policy(self, ref: str, cluster: str) -> set[str]:
        """Returns what its charts get from Secrets or generate, and the values of its Secrets."""
        syncer = self._snapshot.syncers.get(ref)
        if not isinstance(syncer, PropagationSyncer):
            return set()
        results = syncer.render_state.remote.rendered.results
        secrets = (each.load().body for each in self._stored(ref, cluster, SECRETS))
        generated = Masker(results, results, cluster).generated_values
        return syncer.render_state.secret_values | generated | passwords_in(secrets, _NO_OBJECT)

    def _free_text_of(self, found: Owned) -> FreeText | None:
        root = found.root
        source = marks.source_key(root.obj, root.key.gvr.version)
        return self._free_text(root.policy, source, root.key.cluster)

    def _configmaps_of(self, ref: str, cluster: str) -> list[Object]:
        return [each.load().body for each in self._stored(ref, cluster, CONFIGMAPS)]

    def _stored(self, ref: str, cluster: str, gvr: GVR) -> list[StoredSource]:
        syncer = self._snapshot.syncers[ref]
        assert isinstance(syncer, PropagationSyncer)
        release = syncer.release
        parts = filter(None, (release.narrowed(each, cluster) for each in release.all_contents))
        return [each for part in parts for each in part.stored.values() if each.key.gvr == gvr]

    def _manifest_of(self, copy: Owned) -> Object:
        syncer = self._snapshot.syncers.get(copy.policy)
        if not isinstance(syncer, PropagationSyncer):
            return {}
        contents = syncer.release.narrowed(syncer.release.live, copy.key.cluster)
        source_id = marks.annotations(copy.obj).get(marks.SOURCE, "")
        stored = contents.stored.get(source_id) if contents else None
        return stored.load().body if stored else {}


def masked(value: Value, secrets: Collection[str]) -> Value:
    """Returns a JSON value with the secrets, and whatever looks like a credential, masked."""
    return cast(Value, mask_strings(value, found_in(value, secrets)))


def masked_whole(obj: Object, secrets: Collection[str]) -> Object:
    """Also masks the earlier version of the object that kubectl keeps in an annotation."""
    metadata = {name: it for name, it in obj["metadata"].items() if name != "managedFields"}
    if annotations := marks.annotations(obj):
        metadata["annotations"] = {
            name: MASK if name.endswith("/last-applied-configuration") else text
            for name, text in annotations.items()
        }
    path = f"{metadata.get('namespace')}/{metadata.get('name')}"
    return masked(obj | {"metadata": metadata}, [each for each in secrets if each not in path])


def found_in(value: object, secrets: Collection[str]) -> list[str]:
    text = "\0".join(_strings(value)) if secrets else ""
    return [each for each in secrets if each in text]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


def _replaced(live: object, wanted: object, secrets: Collection[str]) -> Iterator[str]:
    """Yields each string of `live` that is to be replaced by one with a secret in it."""
    if isinstance(live, str) and isinstance(wanted, str):
        if set(found_in(wanted, secrets)) - set(found_in(live, secrets)):
            yield live
    elif isinstance(live, dict) and isinstance(wanted, dict):
        for name in live.keys() & wanted.keys():
            yield from _replaced(live[name], wanted[name], secrets)
    elif isinstance(live, list) and isinstance(wanted, list):
        yield from _replaced(_by_name(live), _by_name(wanted), secrets)


def _by_name(items: list[object]) -> dict[str, object]:
    """An item without a name goes by its position."""
    return {
        str(item.get("name", at) if isinstance(item, dict) else at): item
        for at, item in enumerate(items)
    }


def _in_containers(obj: Object) -> set[str]:
    """A ControllerRevision has its Pod template under `data`."""
    return container_values(obj | {"spec": obj.get("spec") or obj.get("data")})
