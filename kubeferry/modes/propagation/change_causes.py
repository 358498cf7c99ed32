"""Finds the `kubernetes.io/change-cause` of a new revision, and the user who packed it.

An annotation stays on its object, so each value counts for one revision at most. A source's value
is compared with the revision before. The policy and its manifests' Secrets are in no revision, so
the status records when each of their values was first seen.
"""

from collections.abc import Iterator, Mapping

from kubeferry.apis import marks
from kubeferry.apis.history import CHANGE_CAUSE, PACKED_BY, user_in
from kubeferry.core import times
from kubeferry.core.hashing import digest
from kubeferry.core.keys import Object
from kubeferry.core.words import clipped
from kubeferry.modes.propagation.contents import Contents
from kubeferry.modes.propagation.revision_contents import RevisionContents
from kubeferry.modes.propagation.sources import StoredSource

#: An annotation that no revision follows within this time was about some other change.
FRESH_SECONDS = 60
_USED = "used"


class ChangeCauses:
    def __init__(
        self, policy: Object, live: Contents, recorded: Mapping[str, str], now: float
    ) -> None:
        stores = ((each.id, each.store) for each in live.entries.entries if each.store)
        #: By hash: the cause, and the value of PACKED_BY.
        values = {}
        for name, obj in (("", policy), *stores):
            cause, packer = (marks.annotations(obj).get(it, "") for it in (CHANGE_CAUSE, PACKED_BY))
            if cause or packer:
                values[digest([name, cause, packer])[:12]] = cause, packer
        #: For the status. By hash: when the value was first seen, or that it has been used.
        self.seen = {key: recorded.get(key, times.at(now)) for key in values}
        #: For the status, once a revision has been created.
        self.used = dict.fromkeys(values, _USED)
        self._fresh = [
            values[key]
            for key, since in self.seen.items()
            if since != _USED and now - times.parse(since) <= FRESH_SECONDS
        ]

    def cause(self, before: Contents | None, after: RevisionContents) -> str:
        found = [*(cause for cause, _ in self._fresh), *_of_sources(before, after)]
        return clipped("; ".join(dict.fromkeys(filter(None, found))), 256)

    @property
    def packed_by(self) -> str:
        users = (user_in(packer) for _, packer in self._fresh)
        return clipped(", ".join(dict.fromkeys(filter(None, users))), 256)


def _of_sources(before: Contents | None, after: RevisionContents) -> Iterator[str]:
    # A chart can encode a Secret's value into the annotation, and any viewer reads the status.
    from_secrets = {
        source.key.id
        for entry in after.remote_entries
        if entry.values_secrets
        for sources in (after.entries.entries[entry.number].rendered or {}).values()
        for _, source in sources
    }
    for key, source in after.stored.items():
        cause = "" if key in from_secrets else _cause(source)
        if cause and cause != _cause(before.stored.get(key) if before else None):
            yield cause


def _cause(source: StoredSource | None) -> str:
    # kubectl's --record wrote the command line here, which for a Secret may have its values.
    if source is None or source.kind == "Secret" or CHANGE_CAUSE not in source.text:
        return ""
    return str(marks.annotations(source.load().body).get(CHANGE_CAUSE, ""))
