"""Copies whose policy vanished without its finalizer. Only `resync --prune` removes them."""

from collections.abc import Iterator

from kubeferry.engine.copies import FoundCopy, list_copies
from kubeferry.engine.proof import is_stray
from kubeferry.engine.view import View
from kubeferry.kube.errors import Forbidden, Unavailable


def find_strays(view: View, cluster: str) -> Iterator[FoundCopy]:
    """The policy's footprint has gone with it, so every type is listed."""
    for served in view.client_for(cluster).discovery.everything():
        try:
            if served.watchable:
                found = list_copies(view, cluster, served.gvr)
                yield from (
                    each for each in found if is_stray(view, each.policy) and not each.has_owner
                )
        except (Forbidden, Unavailable):
            # What kubeferry may not list, it has not written either.
            continue
