import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubeferry.apis import marks
from kubeferry.core import times
from kubeferry.kinds.custom_health import judge
from kubeferry.kinds.custom_health.rules import all_rules
from tests.support.custom_resources import conditions, resource

WIDGET = "Widget.example.com"


def verdict(status, kind=WIDGET, age=None, generation=1, **more):
    obj = resource(kind, status, **more)
    obj["metadata"]["generation"] = generation
    return judge(obj, has_status=True, age=age)


def listed(*entries, **fields):
    return {"conditions": list(entries), **fields}


def at(name, minute, status="True"):
    return {"type": name, "status": status, "lastTransitionTime": f"2024-01-01T00:0{minute}:00Z"}


STATUSES = {
    "Healthy": [
        conditions("Ready=True", outputs={"queueState": "pending"}),
        {"phase": "Ready", "scalingEnabled": True, "upgrading": False},
        *(conditions(f"{each}=True") for each in ("Ready", "Available", "ACK.ResourceSynced")),
        conditions("Available=True", "Degraded=False", "Progressing=False AsExpected"),
        conditions("Available=True", "Progressing=True NewReplicaSetAvailable"),
        conditions("Ready=True NoErrors", "UpgradeAvailable=False", "Warning=True UnknownFields"),
        conditions("Ready=True", "BackupReady=False BackupDisabled", "Active=False NoTraffic"),
        conditions("Running=True Successful", "Failure=False"),
        conditions("Created=True", "Running=False", "Succeeded=True"),
        listed({"type": "ready", "status": True}),
        {"conditions": {"Ready": {"status": "True"}}},
        listed(at("Ready", 2), at("Ready", 1, "False")),
        listed(at("Ready", 1), at("Error", 2), at("Ready", 3)),
        listed(at("Provisioning", 1), at("Ready", 2)),
        {"ancestors": [conditions("Accepted=True")]},
        *({"phase": each} for each in ("Running", "READY", "Cluster in healthy state")),
        {"provisioningState": "ProvisioningSucceeded", "backupStatus": "Disabled"},
        {"health": {"status": "green"}, "history": [{"phase": "Failed"}]},
        {"ready": True, "error": "", "errors": [], "failures": 2},
        {"ready": "3/3"},
        conditions("Ready=True", "ErrorFree=True", "ScalingActive=True ValidMetricFound"),
        {"replicas": 2, "readyReplicas": 2},
    ],
    "Progressing": [
        *({"phase": "Ready", each: True} for each in ("isRollingUpdate", "upgradeInProgress")),
        conditions("Ready=True", "ComponentsUpdated=False Updating"),
        {"replicas": 3, "readyReplicas": 3, "upToDateReplicas": 1},
        conditions("Ready=False"),
        conditions("Ready=False Stopped"),
        conditions("Ready=True UpgradeInProgress"),
        *({"phase": each} for each in ("PendingReady", "ReadyToUpgrade", "DELETE_COMPLETE")),
        conditions("Ready=True", "ScalingUp=True"),
        conditions("Ready=True", "Applied=False"),
        conditions("Created=True", "Running=True TFJobRunning"),
        {"phase": "Running", "instances": 3, "readyInstances": 1},
        conditions("Ready=Unknown RevisionFailed"),
        conditions("Ready=False DependencyNotReady"),
        conditions("Ready=False Creating failed to find it, so creating it"),
        conditions("Ready=False Unavailable Deployment shop/error-pages has no Pods"),
        conditions("Ready=True", "Reconciling=True"),
        conditions("Ready=True", "Synced=False"),
        conditions("Available=True", "Progressing=True ReplicaSetUpdated"),
        conditions("NotReady=True Creating"),
        conditions("DatabaseReady=True", "CacheReady=False"),
        listed({"type": "Ready", "status": "False", "reason": "CloneFailed", "severity": "Info"}),
        *({"phase": each} for each in ("Pending", "NotReady", "Setting up", "Rebalancing")),
        conditions("Ready=True", state="UPDATING"),
        {"phase": "Ready", "health": "yellow"},
        {"phase": "Running", "ready": False},
        {"ready": "1/3"},
        {"scale": {"statusReplicas": "1/2"}},
        {"phase": "Running", "replicas": 3, "readyReplicas": 1},
    ],
    "Degraded": [
        {"stage": "error"},
        *(
            conditions("Ready=True", f"{each}=True")
            for each in ("Degraded", "Stalled", "ReplicaFailure", "SyncError", "ACK.Terminal")
        ),
        conditions("Ready=False InstallFailed"),
        conditions("Ready=False SecretNotFound"),
        conditions("Ready=False Other could not log in"),
        conditions("Ready=True", "Synced=False ReconcileError"),
        conditions("Available=True", "Progressing=False ProgressDeadlineExceeded"),
        conditions("NotReady=True InvalidResourceException"),
        conditions("Accepted=False NoMatchingParent"),
        conditions("Complete=True Failed"),
        listed({"type": "Ready", "status": "False", "severity": "Error"}),
        listed({"type": "SpecError", "message": "no status"}),
        listed(at("Ready", 1), at("Ready", 2), at("Error", 3)),
        conditions("Ready=True", components={"db": conditions("Ready=False CrashLoopBackOff")}),
        *(
            {"state": each}
            for each in ("error", "CREATE_FAILED", "PartiallyFailed", "ROLLBACK_COMPLETE")
        ),
        {"phase": "Running", "failureMessage": "no such image"},
        {"ready": True, "errors": [{"message": "no such image"}]},
    ],
    "Unchecked": [
        None,
        {"observedGeneration": 1, "url": "https://example.com"},
        {"phase": "Purple", "parts": [{"state": "Ready"}]},
        {"phase": "Paused"},
        {"replicas": 3},
        {"phase": "Purple", "replicas": 1, "readyReplicas": 1},
        conditions("Initialized=True"),
        conditions("Degraded=False"),
        conditions("Ready=True", "Paused=True"),
        conditions("Ready=True", parts=[{}] * 100_000),
    ],
}


@pytest.mark.parametrize(
    ("expected", "status"), [(health, each) for health in STATUSES for each in STATUSES[health]]
)
def test_a_status_is_read_by_the_conventions(expected, status):
    found = verdict(status)
    assert (found.health, found.recheck_in) == (expected, None)
    assert bool(found.message) == (expected != "Healthy")


def test_a_run_is_not_healthy_until_it_ends():
    assert verdict({"phase": "Running"}, "Backup.example.com").health == "Progressing"


def test_a_suspended_object_is_not_healthy_on_its_old_conditions():
    status = conditions("Ready=True", observedGeneration=1)
    assert verdict(status, generation=2, spec={"suspend": True}).health == "Unchecked"


@pytest.mark.parametrize(
    "status",
    [
        conditions("Ready=True", observedGeneration="1"),
        listed({"type": "Ready", "status": "True", "observedGeneration": 1}),
        listed({"type": "Failed", "status": "True", "observedGeneration": 1}),
    ],
)
def test_a_status_for_an_earlier_generation_is_progressing(status):
    assert verdict(status, generation=2).health == "Progressing"


def test_a_route_that_its_parent_refuses_is_degraded():
    parents = [conditions("Accepted=True"), conditions("Accepted=False NotAllowedByListeners")]
    found = verdict({"parents": parents}, "HTTPRoute.gateway.networking.k8s.io")
    assert (found.health, found.message) == ("Degraded", "Accepted is False: NotAllowedByListeners")


def test_a_degraded_phase_and_a_waiting_gateway_are_not_healthy():
    assert verdict(conditions("Available=False", phase="Degraded")).health == "Degraded"
    waiting = conditions("Accepted=Unknown Pending Waiting for controller")
    assert verdict(waiting, "Gateway.gateway.networking.k8s.io").health == "Progressing"


@pytest.mark.parametrize(
    ("kind", "status"),
    [
        (
            "Certificate.cert-manager.io",
            conditions("Ready=False DoesNotExist", "Issuing=False Failed the cause"),
        ),
        (
            "ExternalSecret.external-secrets.io",
            conditions("Ready=False SecretSyncedError the cause"),
        ),
    ],
)
def test_a_failed_certificate_or_external_secret_is_degraded_with_its_message(kind, status):
    found = verdict(status, kind)
    assert found.health == "Degraded"
    assert found.message.endswith(": the cause")


def test_a_service_monitor_blocks_nothing_even_at_first():
    assert verdict(None, "ServiceMonitor.monitoring.coreos.com", age=0).health == "Healthy"


def test_a_missing_status_is_awaited_briefly_unless_the_type_is_known_to_report():
    found = verdict(None, age=4)
    assert (found.health, found.recheck_in) == ("Progressing", 6)
    assert verdict(None, age=11).health == "Unchecked"
    assert judge(resource(WIDGET), has_status=False, age=0).health == "Unchecked"
    assert verdict(None, "Certificate.cert-manager.io", age=999).health == "Progressing"


def test_a_status_that_may_predate_the_change_is_awaited_and_then_unconfirmed():
    ready = listed(at("Ready", 1))
    early, late = (verdict(ready, generation=2, age=age) for age in (1, 11))
    assert (early.health, early.recheck_in) == ("Progressing", 9)
    assert (late.health, late.recheck_in) == ("Unchecked", None)
    assert "unconfirmed" in late.message


@pytest.mark.parametrize(
    ("message", "age", "expected", "recheck_in"),
    [
        ('Secret "db" not found', 20, "Progressing", 40),
        ('cannot load: configmaps "ca" not found', 0, "Progressing", 60),
        ('Secret "db" not found', 60, "Degraded", None),
        ('Secret "db" not found', None, "Degraded", None),
        ('chart "db" not found', 20, "Degraded", None),
    ],
)
def test_a_missing_secret_gets_a_minute_to_appear(message, age, expected, recheck_in):
    found = verdict(conditions(f"Ready=False ReconcileFailed {message}"), age=age)
    assert (found.health, found.recheck_in) == (expected, recheck_in)
    assert found.message.endswith(message)


@pytest.mark.parametrize("kind", [WIDGET, "Kustomization.kustomize.toolkit.fluxcd.io"])
@pytest.mark.parametrize(
    ("status", "reason", "seen", "expected"),
    [
        ("False", "BuildFailed", 2, "Degraded"),
        ("False", "BuildFailed", 1, "Progressing"),
        ("Unknown", "Progressing", 2, "Progressing"),
        ("True", "Succeeded", 2, "Progressing"),
    ],
)
def test_a_current_failure_counts_while_the_status_is_behind(kind, status, reason, seen, expected):
    ready = {"type": "Ready", "status": status, "reason": reason, "observedGeneration": seen}
    behind = listed(ready, observedGeneration=1, phase="Failed")
    assert verdict(behind, kind, age=5, generation=2).health == expected


def test_an_old_failure_does_not_fail_its_fix_at_once():
    healths = [verdict({"phase": "Failed"}, generation=2, age=age).health for age in (1, 11)]
    assert healths == ["Progressing", "Degraded"]


def test_a_sign_that_the_controller_reacted_confirms_a_status():
    ready = {"type": "Ready", "status": "True"}
    written = {"managedFields": [{"subresource": "status", "time": times.now()}]}
    for found in (
        verdict(listed(ready), age=5),
        verdict(listed(ready), generation=2, age=None),
        verdict(listed(ready, observedGeneration=2), generation=2, age=5),
        verdict(listed(ready | {"observedGeneration": 2}), generation=2, age=5),
        verdict(listed(ready | {"lastTransitionTime": times.now()}), generation=2, age=5),
        verdict(listed(ready), generation=2, age=5, metadata=written),
    ):
        assert found.health == "Healthy"


@pytest.mark.parametrize(
    ("minute", "expected"), [(1, "Unchecked"), (2, "Unchecked"), (3, "Healthy")]
)
def test_the_time_of_the_change_comes_from_the_members_clock(minute, expected):
    ours = {"manager": marks.FIELD_MANAGER, "operation": "Apply", "time": "2024-01-01T00:02:00Z"}
    status, metadata = listed(at("Ready", minute)), {"managedFields": [ours]}
    assert verdict(status, generation=2, age=60, metadata=metadata).health == expected


NAMES = ["conditions", "type", "status", "phase", "observedGeneration", "error", "parents", "ready"]
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from(["Ready", "True", "²", "", -1]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(NAMES), inner),
    max_leaves=12,
)


@settings(max_examples=60, deadline=None)
@given(JSON)
def test_no_status_makes_a_rule_raise(status):
    types = (
        f"{rule.kinds.patterns[0] if rule.kinds else 'Any'}.{rule.groups.patterns[0]}"
        for rule in all_rules()
    )
    for kind in (WIDGET, *types):
        assert len(verdict(status, kind, age=20, generation=2, spec=status).message) <= 300


def test_a_huge_status_is_not_read_in_full():
    many = conditions(*(f"Part{each}Ready=True" for each in range(1000)))
    found = verdict({"parents": [many] * 1000}, "HTTPRoute.gateway.networking.k8s.io", 20, 2)
    assert (found.health, found.message) == ("Unchecked", "its status is too large to read in full")


def test_a_job_is_not_done_while_a_nested_phase_is_running():
    status = {"state": {"phase": "Running"}}
    assert verdict(status, "Job.example.com").health == "Progressing"
    assert verdict(status).health == "Healthy"
