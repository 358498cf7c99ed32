"""Which gateway holds each agent, and when its cluster is enqueued."""

from types import SimpleNamespace

import pytest

from kubeferry.state.agents import directory, lookup
from kubeferry.state.agents.directory import AgentDirectory, Location
from kubeferry.state.agents.lookup import GatewayLookup
from kubeferry.state.broker import PREFIX
from kubeferry.state.connection import QueueUnavailable

A, B = "10.0.0.1:8081", "10.0.0.2:8081"
GONE = Location(is_known=True)


@pytest.fixture
def agents(rig, monkeypatch):
    monkeypatch.setattr(directory, "GRACE_SECONDS", 600)
    return AgentDirectory(rig.store)


def report(agents, gateway, is_complete=False, most=0, **ages):
    return agents.report(gateway, ages, is_complete=is_complete, most_enqueued=most)


def end_grace(rig, monkeypatch):
    monkeypatch.setattr(directory, "GRACE_SECONDS", 0)
    name = f"{PREFIX}agents:changed"
    rig.redis.zadd(name, dict.fromkeys(rig.redis.zrange(name, 0, -1), 0))


def enqueued(rig):
    return sorted(each.name for each in rig.messages)


@pytest.mark.parametrize("order", [[(A, 60), (B, 1)], [(B, 1), (A, 60)]])
def test_the_newest_connection_wins_in_whichever_order_they_are_reported(agents, order):
    for gateway, age in order:
        report(agents, gateway, edge=age)
    assert report(agents, A).count == 0
    assert report(agents, A, is_complete=True, edge=60).replaced == ["edge"]
    report(agents, A, edge=None)
    assert agents.locate("edge") == Location(B, is_known=True)


def test_a_restarted_gateway_drops_the_agents_of_its_predecessor(rig, agents, monkeypatch):
    report(agents, A, old=5, kept=5)
    assert report(agents, A, is_complete=True, kept=0).count == 1
    assert agents.locate("old") == Location(A, is_awaited=True, is_known=True)
    end_grace(rig, monkeypatch)
    assert agents.locate("old") == GONE
    assert rig.redis.ttl(f"{PREFIX}agent:old") > 0 > rig.redis.ttl(f"{PREFIX}agent:kept")


@pytest.mark.parametrize("is_killed", [True, False])
def test_the_clusters_of_a_lost_gateway_are_enqueued(rig, agents, monkeypatch, is_killed):
    report(agents, A, edge=0)
    report(agents, B)
    rig.redis.delete(f"{PREFIX}agents:changed")
    if is_killed:
        rig.redis.zadd(f"{PREFIX}gateways", {A: 1})
        assert agents.locate("edge") == GONE
    else:
        agents.withdraw(A)
    report(agents, B, most=9)
    assert agents.locate("edge") == Location(B, is_awaited=True, is_known=True)
    assert not enqueued(rig)
    end_grace(rig, monkeypatch)
    report(agents, B, most=9)
    assert enqueued(rig) == ["edge"]
    assert not rig.redis.exists(f"{PREFIX}gateway:{A}")


def test_the_last_gateway_to_stop_enqueues_the_clusters_of_all(rig, agents):
    report(agents, A, shop=0)
    report(agents, B, factory=0)
    rig.redis.delete(f"{PREFIX}agents:changed")
    agents.withdraw(A)
    assert not enqueued(rig)
    agents.withdraw(B)
    assert enqueued(rig) == ["factory", "shop"]


def test_the_clusters_of_a_killed_gateway_are_enqueued_when_no_other_is_left(rig, agents):
    report(agents, A, edge=0)
    rig.redis.delete(f"{PREFIX}agents:changed")
    agents.expire_gateways()
    assert agents.locate("edge") == Location(A, is_known=True)
    assert not enqueued(rig)
    rig.redis.zadd(f"{PREFIX}gateways", {A: 1})
    agents.expire_gateways()
    assert enqueued(rig) == ["edge"]
    assert not rig.redis.exists(f"{PREFIX}gateways", f"{PREFIX}agents:changed")


def test_an_agent_whose_link_died_has_been_gone_since_it_was_last_heard(agents):
    report(agents, A, edge=0)
    agents.report(A, {"edge": None}, is_complete=False, silences={"edge": 1000})
    assert 1000 <= agents.locate("edge").silent_seconds < 2000
    report(agents, A, edge=0)
    assert agents.locate("edge").silent_seconds == 0
    agents.withdraw(A)
    assert agents.locate("edge").silent_seconds < 1000


def test_arrivals_are_enqueued_a_few_at_a_time_and_once_each(rig, agents):
    report(agents, A, a=0, b=0, c=0)
    report(agents, A, a=None)
    report(agents, A, most=2, a=0)
    assert len(enqueued(rig)) == 2
    report(agents, A, most=2)
    assert enqueued(rig) == ["a", "b", "c"]
    report(agents, A, is_complete=True, a=1, b=1, c=1)
    assert not rig.redis.exists(f"{PREFIX}agents:changed")


def test_the_last_answer_outlives_redis_but_not_a_departure_or_a_failure(monkeypatch):
    def locate(_):
        if isinstance(answer, Exception):
            raise answer
        return answer

    monkeypatch.setattr(lookup, "_FRESH_SECONDS", 0)
    gateways, held = GatewayLookup(SimpleNamespace(locate=locate)), Location(A, is_known=True)
    for answer, found in [  # noqa: B007
        (Location(), None),
        (held, A),
        (Location(), A),
        (QueueUnavailable("down"), A),
        (GONE, None),
        (Location(), None),
        (held, A),
    ]:
        assert gateways.find("edge") == found
    gateways.failed("edge", "refused")
    answer = Location()
    assert gateways.find("edge") is None
