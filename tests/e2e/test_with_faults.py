"""The fault suite's short run. It takes the installation over, so it has to be the last test."""

from contextlib import closing

from tests.faults.faults import FAULTS
from tests.faults.rig import Rig
from tests.faults.trial import Trial


def test_copies_survive_one_of_each_fault(installation, hub, eu, us, spare):
    rig = Rig(installation, (hub, eu, us, spare))
    trial = Trial(rig, seed=0, faults=FAULTS)
    with closing(rig.proxy):
        try:
            result = trial.run()
        finally:
            print(*sorted(trial.diary), *rig.logs().values(), sep="\n")
    assert result.copy_changes > 50
