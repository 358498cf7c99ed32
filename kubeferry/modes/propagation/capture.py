"""Captures a policy's sources as the content of a revision."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property

from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.rollout import HistoryEntry
from kubeferry.core.hashing import digest
from kubeferry.core.keys import Object
from kubeferry.kinds.portable import portable
from kubeferry.modes.propagation.contents import Contents
from kubeferry.modes.propagation.differences import have_same_tests
from kubeferry.modes.propagation.inputs import values_in
from kubeferry.modes.propagation.live_contents import LiveContents
from kubeferry.modes.propagation.revision_contents import RevisionContents, encoded
from kubeferry.modes.propagation.sources import Origin, Source, StoredSource
from kubeferry.modes.propagation.splitting import Splitting
from kubeferry.releases.revisions import Revision
from kubeferry.sdk.checks import Checks
from kubeferry.sdk.context import Read


class Capture:
    def __init__(
        self,
        checks: Checks,
        live: LiveContents,
        placed: Mapping[str, Cluster],
        splitting: Splitting,
        read: Read,
        tested: Collection[Cluster],
    ) -> None:
        spec = checks.policy.obj["spec"]
        self._context = checks.context
        self._live = live
        self._placed = placed
        self._splitting = splitting
        self._tested = tested
        self._overrides = spec.get("overrides", [])
        self._namespaces = [spec["targetNamespaces"]] if "targetNamespaces" in spec else []
        self._restarts = [{"enabled": True}] if live.restarts_on_config_change else []
        names = live.inputs.names
        self._inputs = [values_in(each, names) for each in placed.values()] if names else []
        self.sources = live.capture(read)
        for_removal = {each.key.id for each in live.stored.values() if each.is_for_removal}
        self._varies = live.entries.vary
        #: Manifests that vary are stored, and compared, cluster by cluster.
        self._shared = [
            it for it in self.sources if not (self._varies and it.key.id in live.stored)
        ]
        self._compared = [each for each in self._shared if each.key.id not in for_removal]
        more = [*self._namespaces, *self._restarts, *(["varies"] if self._varies else ())]
        #: Leaves out the replicas of split sources, and what `is_stored_as` compares by itself.
        self.digest = self._digest(self._compared, *more)
        #: Stands in for that comparison once a revision is lost.
        self.rendered = live.manifests.digest if self._varies else ""
        self.remote_entries = (
            live.manifests.remote.rendered.results.entries if live.manifests.remote.entries else ()
        )
        self._manifest_digests: dict[Contents, str] = {}

    @cached_property
    def content(self) -> Object:
        upgrades = self._live.manifests.remote.results.upgrades
        remote = {
            "remoteEntries": [each.dump() for each in self.remote_entries],
            "clusterIDs": {name: each.id for name, each in self._placed.items()},
            "upgrades": {name: each for name, each in upgrades.items() if name in self._placed},
        }
        return {
            **(self._live.entries.dump(encoded) | remote if self._varies else {}),
            "sources": [encoded(StoredSource.of(each)) for each in self._shared],
            "namesakes": list(map(encoded, self._live.namesakes)),
            "tests": self._live.tests.dump(),
            "overrides": self._overrides,
            "targetNamespaces": self._namespaces,
            "restartOnConfigChange": self._restarts,
            "clusters": self._inputs,
        }

    @cached_property
    def as_revision(self) -> RevisionContents:
        return RevisionContents(Revision(self.content), self._placed, None)

    @property
    def stamp(self) -> str:
        """Changes with every edit that would need a revision."""
        parts = [self.digest, self.rendered, self._inputs, _other_hooks(self._live)]
        parts += [self._live.manifests.digest] if self._tested else []
        return self._context.keyed_digest(parts)

    @property
    def digest_at_35b0c74(self) -> str:
        """The digest that 35b0c74 computed: with stripped manifests, and no targetNamespaces."""
        return self._digest(
            replace(it, body=portable(it.key, it.body)) if it.origin is Origin.MANIFEST else it
            for it in self._compared
        )

    def is_stored_as(self, entry: HistoryEntry | None, stored: RevisionContents | None) -> bool:
        """Whether the revision gives each cluster this content. A lost one has only its digest."""
        if entry is None or entry.digest != self.digest:
            return False
        if stored is None:
            return entry.rendered == self.rendered
        if not have_same_tests(stored, self._live, self._tested):
            return False
        effect_on = stored.inputs.effect_on
        clusters = self._placed.values() if stored.inputs.names else ()
        return self._has_same_manifests(stored) and all(
            effect_on(stored.view_of(it)) == effect_on(it) for it in clusters
        )

    def _has_same_manifests(self, stored: RevisionContents) -> bool:
        """Compares what `digest` leaves out. A cluster is skipped until it is rendered for."""
        if not self._varies:
            return not stored.has_all_hooks or _other_hooks(stored) == _other_hooks(self._live)
        pairs = {(stored.on(each), self._live.on(each)) for each in self._placed.values()}
        digest_of = self._manifests_digest
        return all(digest_of(old) == digest_of(new) for old, new in pairs if old and new)

    def _manifests_digest(self, contents: Contents) -> str:
        if contents not in self._manifest_digests:
            sources = (*contents.stored.values(), *contents.namesakes)
            digest_of = self._splitting.digest_without_replicas
            own = ((it.key.id, digest_of(it)) for it in sources if it.origin is Origin.MANIFEST)
            self._manifest_digests[contents] = digest(sorted(own))
        return self._manifest_digests[contents]

    def _digest(self, sources: Iterable[Source], *more: object) -> str:
        compared = [[it.key.id, it.origin, self._splitting.without_replicas(it)] for it in sources]
        return self._context.keyed_digest([compared, self._overrides, *more])


def _other_hooks(contents: Contents) -> str:
    for_removal = (each for each in contents.stored.values() if each.is_for_removal)
    return digest(sorted(each.content_digest for each in (*for_removal, *contents.namesakes)))
