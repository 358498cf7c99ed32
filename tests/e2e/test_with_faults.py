"""The fault suite's short run. It takes the installation over, so it has to come last."""

from contextlib import closing

import pytest

from tests.faults.faults import FAULTS, Fault
from tests.faults.rig import Rig
from tests.faults.trial import Trial
from tests.support.kube import Kube
from tests.support.objects import configmap


@pytest.fixture(scope="module")
def rig(installation, sandbox, audited, hub, eu, us):
    with (
        sandbox.extra_clusters(audited("tenant")),
        closing(Rig(installation, (hub, eu, us, Kube(sandbox, "tenant")))) as running,
    ):
        yield running


def test_the_suite_notices_a_wrong_write_although_it_is_mended(rig):
    def meddle(rig, _):
        eu = rig.clusters["eu"]
        eu.delete(configmap("propagated", "propagated-7"))
        eu.patch(configmap("federated", "federated-7"), {"data": {"edit": "0"}})

    with pytest.raises(
        AssertionError, match=r"propagated-7 .* deleted .* federated-7 .* went back"
    ):
        Trial(rig, seed=0, faults=[Fault("meddle", "member", meddle)]).run()


def test_copies_survive_one_of_each_fault(rig):
    trial = Trial(rig, seed=0, faults=FAULTS)
    try:
        result = trial.run()
    finally:
        print(*sorted(trial.diary), *rig.logs().values(), sep="\n")
    assert result.copy_changes > 50
