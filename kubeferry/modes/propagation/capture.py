"""Captures a policy's sources as the content of a revision."""

from collections.abc import Iterable
from dataclasses import replace

from kubeferry.core.keys import Object
from kubeferry.core.words import some
from kubeferry.kinds.portable import portable
from kubeferry.modes.propagation.contents import LiveContents, RevisionContents
from kubeferry.modes.propagation.sources import Origin, Source
from kubeferry.modes.propagation.splitting import Splitting
from kubeferry.releases.revisions import Revision
from kubeferry.sdk.checks import Checks
from kubeferry.sdk.context import Read


class Capture:
    def __init__(
        self, checks: Checks, live: LiveContents, splitting: Splitting, read: Read
    ) -> None:
        spec = checks.policy.obj["spec"]
        self._context = checks.context
        self._splitting = splitting
        self._overrides = spec.get("overrides", [])
        self._namespaces = [spec["targetNamespaces"]] if "targetNamespaces" in spec else []
        self.sources = live.capture(read)
        #: Equal for captures that differ only in the replicas of split sources.
        self.digest = self._digest(self.sources, *self._namespaces)

    @property
    def content(self) -> Object:
        return RevisionContents.encode(self.sources, self._overrides, self._namespaces)

    @property
    def digest_at_35b0c74(self) -> str:
        """The digest that 35b0c74 computed: with stripped manifests, and no targetNamespaces."""
        return self._digest(
            replace(it, body=portable(it.key, it.body)) if it.origin is Origin.MANIFEST else it
            for it in self.sources
        )

    def describe_change(self, before: RevisionContents | None) -> str:
        """Returns the names of the objects that differ, and never their content."""
        after = RevisionContents(Revision(self.content), {}, None)
        if before is None:
            return f"{len(after.stored)} objects"
        old, new = before.stored, after.stored
        changed = [
            each for key, each in new.items() if key in old and each.load() != old[key].load()
        ]
        groups = {
            "changed": changed,
            "added": [each for key, each in new.items() if key not in old],
            "removed": [each for key, each in old.items() if key not in new],
        }
        phrases = [
            f"{verb} {some(f'{each.kind}/{each.key.name}' for each in group)}"
            for verb, group in groups.items()
            if group
        ]
        phrases += ["changed the overrides"] if before.overrides != after.overrides else []
        if before.target_namespaces != after.target_namespaces:
            phrases.append("changed the target namespaces")
        return "; ".join(phrases) or "no change of content"

    def _digest(self, sources: Iterable[Source], *more: object) -> str:
        compared = [[it.key.id, it.origin, self._splitting.without_replicas(it)] for it in sources]
        return self._context.keyed_digest([compared, self._overrides, *more])
