"""What a look at the Pods costs, and what happens when it is refused."""

import time
from types import SimpleNamespace

import pytest

from kubeferry.apis.health import Health
from kubeferry.core.keys import GVR, Key
from kubeferry.engine.inspection import Inspection
from kubeferry.engine.snapshot.singleflight import SingleFlight
from kubeferry.kinds.moment import Moment
from kubeferry.kinds.workloads import REPLICASET
from kubeferry.kube.client import Page
from kubeferry.kube.errors import Forbidden, Unavailable
from tests.support import objects


class Member:
    def __init__(self, error=None, is_endless=False):
        self.lists, self._error, self._is_endless = [], error, is_endless
        clients = SimpleNamespace(of=lambda _: self)
        self._snapshot = SimpleNamespace(clients=clients, singleflight=SingleFlight())

    def pages(self, scope, metadata_only):
        while True:
            self.lists.append(scope.gvr.resource)
            if self._error:
                raise self._error
            yield Page([], "1", is_last=not self._is_endless)

    def judge(self, name="web", available=0, age=10, watches_pods=False, batch_size=1):
        obj = objects.deployment("shop", name) | {"kind": "ReplicaSet"}
        obj["metadata"]["uid"] = name
        obj["status"] = {"observedGeneration": 1, "availableReplicas": available}
        key = Key("eu", GVR("apps", "v1", "replicasets"), "shop", name)
        moment = Moment(time.time(), time.time() - age)
        inspection = Inspection(self._snapshot, key, obj, moment, batch_size)
        return inspection.of_workload(REPLICASET, watches_pods)


@pytest.mark.parametrize(
    ("workload", "lists", "is_rechecked"),
    [
        ({"available": 1}, [], False),
        ({"available": 1, "watches_pods": True}, ["pods"], True),
        ({"age": 1}, [], True),
        ({}, ["pods", "events"], True),
    ],
)
def test_pods_are_read_only_when_they_matter(workload, lists, is_rechecked):
    member = Member()
    found = member.judge(**workload)
    assert (member.lists, bool(found.recheck_in)) == (lists, is_rechecked)


def test_a_batch_shares_its_lists():
    member = Member()
    for number in range(50):
        member.judge(f"web-{number}", batch_size=50)
    assert member.lists == ["pods", "events"]


def test_lists_are_bounded():
    member = Member(is_endless=True)
    member.judge(batch_size=50)
    assert (member.lists.count("pods"), member.lists.count("events")) == (12, 3)


@pytest.mark.parametrize(
    ("error", "expected"),
    [(Forbidden("no"), Health.HEALTHY), (Unavailable("later"), Health.PROGRESSING)],
)
def test_a_refusal_loses_only_the_detail_but_an_outage_proves_nothing(error, expected):
    assert Member(error).judge().message == "0 of 1 replicas are available"
    assert Member(error).judge(available=1, watches_pods=True).health is expected
