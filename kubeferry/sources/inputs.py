"""What a policy asks to have rendered: its Git, OCI and chart entries, and for which clusters."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from propcache.api import cached_property

from kubeferry.apis.manifests import Chart, Helm, Manifests, Provenance, Remote
from kubeferry.apis.remotecluster import Cluster
from kubeferry.core.hashing import digest
from kubeferry.core.keys import HUB, SECRETS, Key, Object
from kubeferry.sources import variables
from kubeferry.sources.version import Version


@dataclass(frozen=True)
class RemoteEntry:
    """A Git, OCI or chart entry of `spec.manifests`, with what it reads on the hub."""

    #: Its place in `spec.manifests`.
    number: int
    #: As the user wrote it. `Manifests.dump` would drop the empty values of a chart.
    written: Object
    namespace: str
    release_name: str
    #: The text of each `valuesFrom`.
    values: Sequence[str] = field(default=(), repr=False)
    #: Why a `valuesFrom` has no text, or "".
    fault: str = ""
    #: None until it has been fetched.
    version: Version | None = None
    subject: str = ""
    author: str = ""

    @classmethod
    def load(cls, stored: Object) -> Self:
        version = stored["version"]
        return replace(cls(**stored), version=Version(*version) if version else None)

    def dump(self) -> Object:
        names = ("number", "written", "namespace", "release_name", "subject", "author")
        version = self.version and [self.version.name, self.version.digest]
        rest = {"values": list(self.values), "version": version}
        return {name: getattr(self, name) for name in names} | rest

    @cached_property
    def spec(self) -> Manifests:
        return Manifests.load(self.written, self.where)

    @property
    def where(self) -> str:
        return f"spec.manifests[{self.number}]"

    @property
    def remote(self) -> Remote:
        assert self.spec.remote is not None
        return self.spec.remote

    @property
    def helm(self) -> Helm:
        return self.spec.helm or Helm()

    @property
    def secret_key(self) -> Key | None:
        ref = self.spec.secret_ref
        return Key(HUB, SECRETS, self.namespace, ref.name) if ref else None

    @property
    def values_secrets(self) -> list[Key]:
        names = (each.name for each in self.helm.values_from if each.kind == "Secret")
        return [Key(HUB, SECRETS, self.namespace, name) for name in names]

    @cached_property
    def remote_id(self) -> str:
        """Equal for entries that name the same version with the same Secret."""
        return digest([self._named, self.secret_key and self.secret_key.path])

    @property
    def ref_id(self) -> str:
        """The same, whatever the Secret."""
        return digest(self._named)

    @property
    def _named(self) -> Object:
        return {name: value for name, value in self.remote.dump().items() if name != "path"}

    @property
    def content_inputs(self) -> object:
        """Everything that decides the objects, apart from the version and the cluster."""
        ignored = ("intervalSeconds", "secretRef")
        written = {name: value for name, value in self.written.items() if name not in ignored}
        return [self.number, written, self.release_name, list(self.values), self.fault]

    @property
    def provenance(self) -> Provenance:
        origin = str(self.version or "")
        if self.version and isinstance(self.remote, Chart):
            origin = f"{self.remote.name}-{self.version.name}"
        return Provenance(origin=origin, subject=self.subject, author=self.author)

    def applies_to(self, cluster: Cluster) -> bool:
        placement = self.spec.placement
        return placement is None or placement.includes(cluster.name, cluster.labels)

    def reads_of(self, cluster: Cluster) -> list[str | None] | None:
        """Returns the values of its variables on a cluster, or None if it is not for that one."""
        if not self.applies_to(cluster):
            return None
        sections = {"labels": cluster.labels, "annotations": cluster.annotations}
        return [sections[section].get(name) for section, _, name in self._variables]

    @cached_property
    def _variables(self) -> list[tuple[str, str, str]]:
        used = variables.used([self.remote.path, list(self.helm.values_files), self.helm.values])
        return [each.partition(".") for each in sorted(used)]


@dataclass(frozen=True)
class Backfill:
    """A revision that was created before some clusters were placed, and has nothing for them."""

    entries: Sequence[RemoteEntry]
    clusters: Sequence[str]


@dataclass(frozen=True)
class RenderRequest:
    entries: Sequence[RemoteEntry]
    #: The placed clusters.
    clusters: Mapping[str, Cluster]
    #: Clusters that have left the placement and may still have copies. Their objects are kept.
    departing: Collection[str] = ()
    #: The clusters on which a release has been installed.
    installed: Collection[str] = ()
    #: By revision ID: those of the revisions in use.
    backfills: Mapping[str, Backfill] = field(default_factory=dict)
    #: The IDs of the revisions in the history.
    revisions: Collection[str] = ()
    #: By cluster: the numbers of the entries that the latest revision has as upgrades.
    upgrades: Mapping[str, Collection[int]] = field(default_factory=dict)


def cluster_inputs(entries: Sequence[RemoteEntry], cluster: Cluster) -> str:
    """Returns a digest of what these entries read of a cluster's labels and annotations."""
    return digest([each.reads_of(cluster) for each in entries])
