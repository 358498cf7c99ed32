"""What Redis remembers of one key. No other Python module knows the fields of its state.

The Lua files whose names begin with `_` say what each field means.
"""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

import orjson

from kubeferry.apis.health import CopyHealth, Health
from kubeferry.apis.records import Assessment, Outcome, Permits, Record, Repairs, State
from kubeferry.core.keys import Key, Object
from kubeferry.state.broker import PREFIX
from kubeferry.state.status.outcomes import decode_outcome

#: Used instead of a cluster name for state that concerns the whole key.
WHOLE_KEY = "*"


class PermitKind(StrEnum):
    """See `Permits`."""

    SOURCE_MISSING = "permit"
    COUNTED = "counted"
    PRUNED = "pruned"


class KeyState:
    """A key's state as a whole, and on all of its clusters or on some."""

    def __init__(
        self,
        key: Key,
        whole: Mapping[str, str],
        dests: Mapping[str, str],
        busy: Iterable[str] = (),
    ) -> None:
        self._key = key
        self._whole = whole
        self._dests: dict[str, Object] = {name: orjson.loads(text) for name, text in dests.items()}
        #: The clusters that an earlier reconcile of this key is still writing to.
        self.busy = set(busy)

    @classmethod
    def read(cls, redis: Any, key: Key) -> Self:
        reading = redis.pipeline().hgetall(hash_name(key)).hgetall(state_name(key))
        return cls(key, *reading.hkeys(f"{PREFIX}writing:{key.id}").execute())

    @property
    def is_new(self) -> bool:
        """Whether the source or its policy has only just appeared, so that it has no copies."""
        return "new" in self._whole

    @property
    def clusters(self) -> set[str]:
        """The clusters that have any state for this key."""
        return self._dests.keys() - {WHOLE_KEY}

    @cached_property
    def records(self) -> Mapping[str, Mapping[Key, Record]]:
        """By cluster, and then by the copy's target."""
        version = self._key.gvr.version
        return {
            cluster: {
                Key.from_id(copy, version): decode_record(known)
                for copy, known in state["copies"].items()
                if "record" in known
            }
            for cluster, state in self._dests.items()
            if "copies" in state
        }

    @property
    def policies(self) -> set[str]:
        """The IDs of the policies that have an outcome for this key, or wait for it."""
        outcomes = (state.get("outcomes", ()) for state in self._dests.values())
        return self._subjects("pending").union(*outcomes)

    @property
    def failing(self) -> list[str]:
        return [dest for dest in self._dests if self.failures(dest)]

    def permits(self, clusters: Iterable[str]) -> Permits:
        def granted(kind: PermitKind) -> frozenset[str]:
            return frozenset(dest for dest, state in self._dests.items() if kind in state)

        seen_gone = self._whole.get(PermitKind.SOURCE_MISSING, "")
        return Permits(
            source_missing=frozenset(clusters) if seen_gone else granted(PermitKind.SOURCE_MISSING),
            counted=granted(PermitKind.COUNTED),
            pruned=granted(PermitKind.PRUNED),
            source_deleted=seen_gone.startswith("deleted"),
            deleted_uids=frozenset(self._subjects("deleted")),
            keep_annotation=self._whole.get("keep", ""),
        )

    def failures(self, dest: str) -> int:
        """How many attempts in a row have failed."""
        return int(self._on(dest).get("failures", 0))

    def is_held_up(self, dest: str) -> bool:
        """Whether the work there has failed, or is parked or deferred."""
        return not self._on(dest).keys().isdisjoint(("failures", "parked", "deferred"))

    def awaits_probe(self, dest: str) -> bool:
        """Whether the work there failed for a cause that other keys may share."""
        return "cause" in self._on(dest)

    def outcomes(self, dest: str) -> Mapping[str, Outcome]:
        """What was last reported, by policy ID."""
        return {
            policy: decode_outcome(text)
            for policy, text in self._on(dest).get("outcomes", {}).items()
        }

    def issue(self, dest: str) -> Outcome | None:
        """The last outcome there, unless it was in sync."""
        outcomes = self.outcomes(dest).values()
        return next((each for each in outcomes if each.state is not State.SYNCED), None)

    def _on(self, dest: str) -> Object:
        return self._dests.get(dest, {})

    def _subjects(self, kind: str) -> set[str]:
        return {name.partition(" ")[2] for name in self._whole if name.startswith(f"{kind} ")}


def hash_name(key: Key) -> str:
    return f"{PREFIX}key:{key.id}"


def state_name(key: Key) -> str:
    return f"{PREFIX}state:{key.id}"


def read_copies(redis: Any, copies: Iterable[tuple[Key, Key]]) -> list[KeyState]:
    """Reads the state of each copy, given as a source and a target, on its cluster alone."""
    pairs, reading = list(copies), redis.pipeline(transaction=False)
    for source, target in pairs:
        reading.hgetall(hash_name(source)).hget(state_name(source), target.cluster)
    found = reading.execute()
    return [
        KeyState(source, whole, {target.cluster: text or "{}"})
        for (source, target), whole, text in zip(pairs, found[::2], found[1::2], strict=True)
    ]


def decode_record(known: Object) -> Record:
    if not (values := orjson.loads(known["record"])):
        return Record()
    policy, digest, uid, version, source_uid, repairs, members_fields, assessed = values
    return Record(
        policy,
        digest,
        uid,
        version,
        fingerprint=known.get("echo", ""),
        is_observed="observed" in known,
        source_uid=source_uid,
        repairs=repairs and Repairs(**repairs),
        members_fields=tuple(members_fields),
        assessment=assessed and _decode_assessment(*assessed),
        request=known.get("request", ""),
    )


def encode_record(record: Record) -> dict[str, str]:
    values: list[object] = [record.policy, record.digest, record.uid, record.resource_version]
    values += [record.source_uid, record.repairs, record.members_fields]
    values.append(record.assessment and _encode_assessment(record.assessment))
    known = {"record": orjson.dumps(values).decode()}
    if record.fingerprint:
        known["echo"] = record.fingerprint
    if record.fingerprint and record.is_observed:
        known["observed"] = record.resource_version
    if record.request:
        known["request"] = record.request
    return known


def _encode_assessment(found: Assessment) -> list[object]:
    health = found.health.health, found.health.message
    return [found.rule, *health, found.is_current, found.fields, found.expires_at]


def _decode_assessment(rule: str, health: str, message: str, *others: Any) -> Assessment:
    return Assessment(rule, CopyHealth(Health(health), message), *others)
