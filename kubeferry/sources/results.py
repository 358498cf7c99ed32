"""What a policy's Git, OCI and chart entries have been rendered to, for each cluster."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Self, TypeVar

from kubeferry.core.keys import Object
from kubeferry.sources.inputs import RemoteEntry

Item = TypeVar("Item", bound=Hashable)


@dataclass(frozen=True)
class Output:
    """What one entry gives one cluster."""

    #: Each as JSON, in the renderer's order.
    objects: tuple[str, ...] = field(default=(), repr=False)
    #: A digest of the files and values. While it stays the same, nothing is rendered again.
    inputs: str = ""
    is_upgrade: bool = False
    #: When a generated certificate is to be renewed, in seconds since 1970.
    expires: float | None = None


#: By the entry's number.
Outputs = Mapping[int, Output]


@dataclass(frozen=True)
class ClusterResult:
    #: Empty for a cluster that only has a `memory` or `backfills`.
    outputs: Outputs = field(default_factory=dict)
    #: The digest of the labels and annotations that `outputs` were rendered with.
    inputs: str = ""
    #: By revision ID.
    backfills: Mapping[str, Outputs] = field(default_factory=dict)
    #: The values that charts have generated for this cluster.
    memory: Mapping[str, Object] = field(default_factory=dict, repr=False)
    #: As last read, for while the cluster is unreachable.
    api_versions: tuple[str, ...] = ()
    #: The cluster's ID, because another cluster can join under its name. Empty if not recorded.
    cluster_id: str = ""

    @property
    def installs(self) -> list[str]:
        """The `inputs` of the outputs that were rendered as an install, and never as an upgrade."""
        outputs = [it for each in (self.outputs, *self.backfills.values()) for it in each.values()]
        upgrades = {each.inputs for each in outputs if each.is_upgrade}
        return sorted({each.inputs for each in outputs} - upgrades - {""})


@dataclass(frozen=True)
class Unjoined:
    """The generated values of a cluster that has been unjoined."""

    name: str
    cluster_id: str
    memory: Mapping[str, Object] = field(repr=False)
    #: The IDs of the revisions that may have these values in their objects.
    revisions: Sequence[str]


@dataclass(frozen=True)
class Results:
    #: With the versions that were rendered.
    entries: Sequence[RemoteEntry] = ()
    clusters: Mapping[str, ClusterResult] = field(default_factory=dict)
    unjoined: Sequence[Unjoined] = ()
    #: The `installs` of the clusters that have lost their outputs, by name and oldest first.
    installs: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def upgrades(self) -> dict[str, list[int]]:
        """By cluster: the numbers of the entries that were rendered as upgrades."""
        return {
            name: numbers
            for name, each in self.clusters.items()
            if (numbers := [number for number, it in each.outputs.items() if it.is_upgrade])
        }

    def dump(self) -> Object:
        """Stores each object, and each list of them, only once, as most clusters share them."""
        texts, lists = Pool[str](), Pool[tuple[str, ...]]()

        def dumped(outputs: Outputs) -> Object:
            return {
                str(number): vars(each) | {"objects": lists.add(each.objects)}
                for number, each in outputs.items()
            }

        clusters = {
            name: {
                "outputs": dumped(each.outputs),
                "inputs": each.inputs,
                "backfills": {id: dumped(outputs) for id, outputs in each.backfills.items()},
                "memory": each.memory,
                "apiVersions": lists.add(each.api_versions),
                "clusterID": each.cluster_id,
            }
            for name, each in sorted(self.clusters.items())
        }
        return {
            "entries": [each.dump() for each in self.entries],
            "clusters": clusters,
            "unjoined": [vars(each) for each in self.unjoined],
            "installs": [[name, list(each)] for name, each in self.installs.items()],
            "lists": [[texts.add(text) for text in each] for each in lists.items],
            "texts": texts.items,
        }

    @classmethod
    def load(cls, stored: Object) -> Self:
        lists = [tuple(stored["texts"][at] for at in each) for each in stored["lists"]]

        def loaded(outputs: Object) -> Outputs:
            return {
                int(number): Output(**each | {"objects": lists[each["objects"]]})
                for number, each in outputs.items()
            }

        clusters = {
            name: ClusterResult(
                loaded(each["outputs"]),
                each["inputs"],
                {id: loaded(outputs) for id, outputs in each["backfills"].items()},
                each["memory"],
                lists[each["apiVersions"]],
                each.get("clusterID", ""),
            )
            for name, each in stored["clusters"].items()
        }
        unjoined = [Unjoined(**each) for each in stored.get("unjoined", ())]
        entries = [RemoteEntry.load(each) for each in stored["entries"]]
        return cls(entries, clusters, unjoined, dict(stored.get("installs", ())))


class Pool(Generic[Item]):
    """Numbers the distinct items that it is given."""

    def __init__(self) -> None:
        self._numbers: dict[Item, int] = {}

    def add(self, item: Item) -> int:
        return self._numbers.setdefault(item, len(self._numbers))

    @property
    def items(self) -> list[Item]:
        return list(self._numbers)
