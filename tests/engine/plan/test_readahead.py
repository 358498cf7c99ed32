import pytest

from kubeferry.engine.plan.readahead import ReadAhead
from kubeferry.engine.plan.reader import Reader
from kubeferry.kube.errors import Unreachable
from tests.support import objects
from tests.support.fake_cluster import StatusError
from tests.support.fleet import Fleet, key_of

NAMES = ("a", "b", "c")


def batch_whose_list_fails(error):
    """Returns the member, and a function that reads one of the batch's names from it."""
    fleet, ahead = Fleet(), ReadAhead(NAMES)
    keys = {name: key_of(fleet.eu.add(objects.configmap("shop", name)), "eu") for name in NAMES}
    client = fleet.snapshot().clients.of("eu")
    fleet.eu.fail("list", error)
    return fleet.eu, lambda name: ahead.get(client, keys[name])


def test_a_batch_asks_a_cluster_that_does_not_answer_only_once():
    member, read = batch_whose_list_fails(Unreachable("no answer"))
    for name in NAMES:
        with pytest.raises(Unreachable):
            read(name)
    assert [request.verb for request in member.requests] == ["list"]


def test_a_batch_whose_list_is_refused_gets_each_object():
    member, read = batch_whose_list_fails(StatusError(400))
    assert tuple(read(name)["metadata"]["name"] for name in NAMES) == NAMES
    assert [request.verb for request in member.requests] == ["list", "get", "get", "get"]


def test_a_batch_shares_one_read_of_an_object_but_not_of_its_absence():
    fleet, ahead, home = Fleet(), ReadAhead(NAMES), objects.namespace("new")
    snapshot, key = fleet.snapshot(), key_of(home, "eu")
    assert Reader(snapshot, ahead=ahead).shared(key) is None
    added = fleet.eu.add(home)
    assert [Reader(snapshot, ahead=ahead).shared(key) for _ in NAMES] == [added] * 3
    assert [request.verb for request in fleet.eu.requests] == ["get", "get"]
