"""Two complete installations: `hub`, and `spare` as the hub that it calls `partner`."""

import itertools

import pytest

from tests.support.installation import Installation
from tests.support.objects import (
    crd,
)
from tests.support.peers import GROUP, Side, join

_numbers = itertools.count()


@pytest.fixture(scope="package")
def partner(installation, sandbox, hub, spare, eu):
    other = Installation(sandbox, spare, database=1)
    for each in (installation, other):
        each.grant("market", [GROUP])
    for cluster in (hub, spare, eu):
        cluster.serves(crd(GROUP, "Offer"))
    other.start("watch", "worker")
    yield other
    other.stop("watch", "worker")
    assert "Traceback" not in other.logs()


@pytest.fixture
def sides(ferry, partner):
    """Names are new each time: without a controller manager, `spare` never finishes a namespace."""
    number = next(_numbers)
    here, there = Side(ferry, f"partner{number}"), Side(partner, f"home{number}")
    join(here, there)
    for side in (here, there):
        side.ferry.edit(side.registration, health={"intervalSeconds": 1})
        side.ferry.place(side.policy, reason="NothingSelected")
    yield here, there
    if here.hub.get(here.registration):
        ferry.cli("unjoin", here.peer, "--yes")
    partner.remove_policies(["Replication"])
