"""While a release is under way on a cluster, its unwanted copies stay."""

import pytest

from kubeferry.apis.steps import Step
from kubeferry.sdk.full_syncer import PruneWait
from tests.support import objects
from tests.support.fleet import synced_fleet

CONFIG, WEB = objects.configmap("shop"), objects.deployment("shop")
DATA, JOB = objects.claim("shop"), objects.job("shop")


def at(step, **options):
    return {"prune_waits": {"eu": PruneWait(step, "it stays", **options)}}


@pytest.mark.parametrize(
    ("source", "declared", "is_pruned"),
    [
        (WEB, {}, True),
        *((WEB, at(step), False) for step in Step if step.is_before(Step.PRUNE)),
        (CONFIG, at(Step.VERIFY), False),
        (CONFIG, at(Step.VERIFY, only_workloads=True), True),
        (WEB, at(Step.VERIFY, only_workloads=True), False),
        (WEB, at(Step.APPLY, is_ungated=True), True),
        (WEB, at(Step.PRUNE, keeps_data="not yet"), True),
        (DATA, at(Step.PRUNE, keeps_data="not yet"), False),
        (JOB, at(Step.PRUNE, keeps_data="not yet"), False),
        (DATA, at(Step.PRUNE), True),
        (WEB, {"deletion_waits": {"eu": "the delete hooks run first"}}, False),
    ],
)
def test_a_copy_is_pruned_only_from_its_step_on(source, declared, is_pruned):
    fleet = synced_fleet(source, deletionPolicy="Delete")
    fleet.hub.remove(source)
    fleet.permit(source)
    fleet.script(declares=declared)
    assert fleet.sync(source).writes == (["delete"] if is_pruned else [])
