"""A Redis database belongs to one hub at a time."""

from types import SimpleNamespace

import pytest

from kubeferry.app import registry
from kubeferry.clusters.hub import Hub
from kubeferry.handlers import database_claim
from kubeferry.state.broker import PREFIX
from kubeferry.state.connection import QueueUnavailable
from kubeferry.state.owner import DatabaseInUse, check_owner, claim, read_owner
from kubeferry.state.queue.request import Lane
from tests.support.queue import key


def expire(rig):
    rig.redis.hset(f"{PREFIX}owner", "expires", 0)


@pytest.fixture
def first(rig):
    """The first hub's claim, made a while ago. The hub has one task waiting."""
    claim(rig.store, "a", "hub A")
    rig.redis.hincrby(f"{PREFIX}owner", "since", -1000)
    rig.queue.enqueue([key()], Lane.LIVE)
    return read_owner(rig.store)


def test_a_second_hub_is_told_the_first_and_changes_nothing(rig, first):
    assert claim(rig.store, "b", "hub B") == first
    assert rig.messages == [key()]
    check_owner(rig.store, "a")
    with pytest.raises(DatabaseInUse, match="is in use by hub A"):
        check_owner(rig.store, "b")


def test_a_hub_that_comes_back_keeps_its_keys(rig, first):
    expire(rig)
    with pytest.raises(DatabaseInUse, match="last used by hub A"):
        check_owner(rig.store, "b")
    assert claim(rig.store, "a", "hub A") == first
    assert rig.will_run(key())


def test_the_next_hub_starts_from_clean_keys_and_leaves_other_apps_alone(rig, first):
    rig.redis.set("unrelated", 1)
    expire(rig)
    assert claim(rig.store, "b", "hub B").cluster == "b"
    assert set(rig.redis.keys()) == {"unrelated", f"{PREFIX}owner"}


def test_a_hub_that_was_paused_stays_out(rig, first):
    expire(rig)
    claim(rig.store, "b", "hub B")
    assert claim(rig.store, "a", "hub A", held=first).cluster == "b"
    rig.store.hub = "a"
    with pytest.raises(QueueUnavailable, match="another hub has taken over"):
        rig.queue.enqueue([key()], Lane.LIVE)
    assert rig.redis.keys() == [f"{PREFIX}owner"]


def test_the_first_hub_takes_back_what_a_newcomer_found_flushed(rig, first):
    rig.redis.flushdb()
    second = claim(rig.store, "b", "hub B")
    assert claim(rig.store, "a", "hub A", held=first) == first
    assert claim(rig.store, "b", "hub B", held=second) == first


def test_a_process_whose_hub_was_rebuilt_moves_its_claim(rig, first):
    assert claim(rig.store, "b", "hub B", held=first).cluster == "b"
    assert not rig.will_run(key())


@pytest.mark.parametrize("pause", [0, 3600])
def test_a_waiting_process_leaves_a_flushed_database_to_the_first_hub(
    rig, first, monkeypatch, pause
):
    """`pause` is the time between its first two looks, in which Redis is flushed."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(database_claim, "time", clock)
    monkeypatch.setattr(database_claim, "read_hub", lambda _: Hub("id", "b", b""))
    client = SimpleNamespace(kubeconfig=SimpleNamespace(server="https://b"))
    services = SimpleNamespace(
        registry=registry(), store=rig.store, snapshots=SimpleNamespace(hub=client)
    )
    second = database_claim.DatabaseClaim(services)
    for _ in range(3):
        with pytest.raises(DatabaseInUse, match="hub A"):
            second.renew()
        rig.redis.flushdb()
        clock.now = pause

    rig.store.lease_seconds = 0
    second.renew()
    assert read_owner(rig.store).name == "hub id (cluster b, at https://b)"
