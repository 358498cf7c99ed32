"""Which hub a Redis database belongs to. Two hubs in one would take each other's tasks."""

from dataclasses import dataclass

from kubeferry.core.errors import KubeferryError
from kubeferry.state.broker import BROKER_QUEUE, PREFIX
from kubeferry.state.store import Store


@dataclass(frozen=True)
class Owner:
    """The claim on a database. claim.lua describes the fields."""

    cluster: str
    name: str
    since: float
    #: Whether any of the hub's processes still runs.
    is_live: bool


class DatabaseInUse(KubeferryError):
    reason = "RedisInUse"

    def __init__(self, owner: Owner) -> None:
        super().__init__(
            f"this Redis database is in use by {owner.name}; "
            "give each hub its own KUBEFERRY_REDIS_URL, or stop that hub's processes"
            if owner.is_live
            else f"this Redis database was last used by {owner.name}; "
            "check KUBEFERRY_REDIS_URL, or start this hub's processes to take it over"
        )


def claim(
    store: Store, cluster: str, name: str, held: Owner | None = None, only_look: bool = False
) -> Owner:
    """Tries to claim the database for the hub in `cluster`, and returns the resulting owner.

    `held` is the claim that this process last had. With `only_look`, a free database stays free.
    """
    answer = store.run(
        "claim",
        hub=None,
        cluster=cluster,
        name=name,
        held=held and {"cluster": held.cluster, "since": held.since},
        only_look=only_look,
        broker=BROKER_QUEUE,
    )
    return Owner(**answer)


def read_owner(store: Store) -> Owner | None:
    with store.session() as redis:
        found, (seconds, microseconds) = redis.pipeline().hgetall(f"{PREFIX}owner").time().execute()
    if not found:
        return None
    is_live = float(found["expires"]) > seconds * 1000 + microseconds / 1000
    return Owner(found["cluster"], found["name"], float(found["since"]), is_live)


def check_owner(store: Store, cluster: str) -> None:
    """Raises if the database belongs to a hub in another cluster."""
    if (owner := read_owner(store)) and owner.cluster != cluster:
        raise DatabaseInUse(owner)
