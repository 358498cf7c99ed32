"""Runs a check's Job or tests on a member, and deletes them again.

These objects are not copies: the engine neither repairs nor prunes them. Each has a label that
names its hub and policy, and an annotation that names its attempt and itself. An object that has
merely inherited those, or that lacks them, is never judged or deleted.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from kubeferry.apis import marks
from kubeferry.apis.checks import CheckState
from kubeferry.apis.selectors import LabelSelector, Scope
from kubeferry.checks.outcomes import OUTCOME_OF
from kubeferry.core.errors import KubeferryError
from kubeferry.core.hashing import digest
from kubeferry.core.keys import GVR, Key, Object
from kubeferry.kube import errors
from kubeferry.kube.client import Client, unchanged
from kubeferry.outbound.errors import printable
from kubeferry.releases.checks import Measurement

OWNER_LABEL = f"{marks.DOMAIN}/check-of"
RUN_ANNOTATION = f"{marks.DOMAIN}/check-run"


@dataclass(frozen=True)
class Member:
    client: Client
    name: str
    #: The policy's `owner_label`.
    owner: str

    def run(
        self,
        objects: Sequence[tuple[Key, Object]],
        attempt: str,
        started: int,
        confirm: Callable[[], None],
        is_strict: bool,
    ) -> Measurement:
        """Creates the objects in order, each once the one before it has succeeded.

        `started` of them are known to have been created, and are never created again. `confirm`
        is called before each write, and raises unless the live policy still wants it. If
        `is_strict`, an unknown field is refused instead of dropped.
        """
        for number, (key, body) in enumerate(objects, 1):
            title, outcome_of = f"{body['kind']} {key.path}", OUTCOME_OF.get(key.gvr.type)
            if number < started or (number == started and not outcome_of):
                continue
            try:
                live = self.client.get(key)
                if live is None and number > started:
                    marked = self._marked(key, body, attempt)
                    if is_strict:
                        self.client.dry_run_strictly(key, marked, exists=False)
                    confirm()
                    live = self.client.create(key, marked)
                elif live and number > started and self._is_left_over(key, live, attempt):
                    confirm()
                    self._delete(key, live)
                    message = f"{title} of an earlier attempt is being deleted"
                    return Measurement(CheckState.PENDING, message, started=started)
            except errors.KubeError as error:
                verb = "run" if number > started else "read"
                return _unknown(f"cannot {verb} {title}: {error}", started)
            if live is None:
                return _unknown(f"{title} was deleted before its result was seen", started)
            if attempt_of(self.owner, key, live) != attempt:
                return _unknown(f"{title} exists, and is not this check's", started)
            started = number
            state, why = outcome_of(self.client, key, live) if outcome_of else (None, "")
            if state and state is not CheckState.PASSED:
                return Measurement(state, printable(f"{title}: {why}", 300), started=started)
        return Measurement(CheckState.PASSED, started=started)

    def clean_up(self, types: Iterable[GVR], namespace: str) -> bool:
        """Deletes the objects of the policy's checks. Returns True once there are none."""
        selector = LabelSelector.load({"matchLabels": {OWNER_LABEL: self.owner}})
        found: list[tuple[Key, Object]] = []
        for gvr in types:
            try:
                listed = list(self.client.list(Scope(self.name, gvr, namespace, selector=selector)))
            except (errors.NotFound, errors.NotServed):
                continue
            found += ((Key.of(self.name, gvr, obj), obj) for obj in listed)
        own = [(key, obj) for key, obj in found if attempt_of(self.owner, key, obj)]
        for key, obj in own:
            self._delete(key, obj)
        return not own

    def _is_left_over(self, key: Key, live: Object, attempt: str) -> bool:
        """An unjoin leaves a failed check's objects behind, with no record that they are there."""
        return attempt_of(self.owner, key, live) not in ("", attempt)

    def _delete(self, key: Key, obj: Object) -> None:
        if not marks.is_terminating(obj):
            self.client.delete(key, unchanged(obj))

    def _marked(self, key: Key, body: Object, attempt: str) -> Object:
        metadata = body["metadata"] | {
            "name": key.name,
            **({"namespace": key.namespace} if key.namespace else {}),
            "labels": marks.labels(body) | {OWNER_LABEL: self.owner},
            "annotations": marks.annotations(body)
            | {RUN_ANNOTATION: f"{attempt} {key.gvr.type}/{key.path}"},
        }
        return body | {"metadata": metadata}


def owner_label(hub_id: str, policy: str) -> str:
    return digest([hub_id, policy])[:32]


def attempt_of(owner: str, key: Key, obj: Object) -> str:
    """Returns the attempt that created the object, or "" if it is not this owner's."""
    attempt, _, named = marks.annotations(obj).get(RUN_ANNOTATION, "").partition(" ")
    labels = marks.labels(obj)
    is_own = labels.get(OWNER_LABEL) == owner and marks.HUB_LABEL not in labels
    return attempt if is_own and named == f"{key.gvr.type}/{key.path}" else ""


class Superseded(KubeferryError):
    """The policy has moved on since the work was asked for."""


def _unknown(message: str, started: int) -> Measurement:
    return Measurement(CheckState.UNKNOWN, printable(message, 300), started=started)
