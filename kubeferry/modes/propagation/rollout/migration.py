"""Takes up the revisions that release 35b0c74 stored.

Their digests leave out `targetNamespaces`, and the fields of manifests that it stripped. Without
this, an upgrade would seem to change the content, and would release a failed revision again.
"""

from collections.abc import Iterable
from dataclasses import replace

from kubeferry.apis.rollout import RolloutStatus
from kubeferry.kinds.portable import portable
from kubeferry.modes.propagation.sources import Origin, Source


def as_stored_then(sources: Iterable[Source]) -> list[Source]:
    return [
        replace(each, body=portable(each.key, each.body))
        if each.origin is Origin.MANIFEST
        else each
        for each in sources
    ]


def with_digest(state: RolloutStatus, old: str, new: str) -> RolloutStatus:
    history = (replace(each, digest=new) if each.digest == old else each for each in state.history)
    return replace(state, history=tuple(history))
