"""Workloads are judged by their Pods. The statuses come from the stand-in kubelet."""

import time
from email.utils import formatdate

import pytest

from kubeferry.apis.health import HEALTHY, Health
from kubeferry.kinds import health, pod_health, workloads
from kubeferry.kinds.moment import Moment
from kubeferry.kinds.pod_health import Sighting
from kubeferry.kinds.workloads import DEPLOYMENT, JOB, REPLICASET, STATEFULSET, Template
from kubeferry.kube.clock import ServerClock
from kubeferry.sandbox.containers import Missing, report, stamp
from tests.support import objects

H, P, D = Health.HEALTHY, Health.PROGRESSING, Health.DEGRADED
START = 1_800_000_000
OWNER = {"metadata": {"uid": "owner"}, "spec": {"replicas": 1}}
SHORT = health.progressing("too few")
PULL = 'container web: ImagePullBackOff: Back-off pulling image "web:bad" (not found)'
CRASH = "container web: CrashLoopBackOff: exit code 1"
NO_CONFIG = 'configmap "conf" not found'


def event(uid, reason, message, path="", at=START):
    about = {"uid": uid, "fieldPath": path}
    return {
        "involvedObject": about,
        "reason": reason,
        "message": message,
        "firstTimestamp": stamp(at),
    }


def ran(image, seconds, name="p", missing=None, **spec):
    """Returns a Pod and its Events, this long after it started."""
    metadata = {"name": name, "uid": name, "creationTimestamp": stamp(START)}
    pod = {"metadata": metadata | {"ownerReferences": [{"uid": "owner"}]}}
    pod["spec"] = {"containers": [{"name": "web", "image": image}], **spec}
    found = report(pod, START, START + seconds, missing)
    events = [event(name, reason, said, path) for reason, path, said in found.warnings]
    return pod | {"status": found.status}, events


def verdict(seconds, *runs, own=SHORT, workload=REPLICASET, changed=0, labels=None, owner=OWNER):
    pods, events = [pod for pod, _ in runs if pod], [it for _, each in runs for it in each]
    seen = Sighting(Template(owner, labels or {}), pods, events)
    return pod_health.judge(workload, owner, own, seen, Moment(START + seconds, START + changed))


@pytest.mark.parametrize(
    ("image", "more", "seconds", "expected", "cause"),
    [
        ("web:bad", {}, 0, P, PULL),
        ("web:bad", {}, 44, P, PULL),
        ("web:bad", {}, 45, D, PULL),
        ("Web:1", {}, 0, D, 'container web: InvalidImageName: image "Web:1"'),
        ("web:crash", {}, 5, P, CRASH),
        ("web:crash", {}, 29, P, CRASH),
        ("web:crash", {}, 31, D, CRASH),
        ("web:oom", {}, 31, D, "container web: CrashLoopBackOff: exit code 137 (OOMKilled)"),
        ("web:unready", {}, 900, P, "container web: its readiness probe fails"),
        (
            "web:1",
            {"initContainers": [{"name": "web", "image": "a:crash"}]},
            31,
            D,
            f"init {CRASH}",
        ),
        ("web:1", {"missing": Missing(NO_CONFIG, "conf")}, 59, P, f"FailedMount: {NO_CONFIG}"),
        ("web:1", {"missing": Missing(NO_CONFIG, "conf")}, 60, D, f"FailedMount: {NO_CONFIG}"),
        (
            *("web:1", {"missing": Missing(NO_CONFIG, container="web")}, 60, D),
            f"container web: CreateContainerConfigError: {NO_CONFIG}",
        ),
    ],
)
def test_the_cause_is_named_at_once_and_is_fatal_later(image, more, seconds, expected, cause):
    found = verdict(seconds, ran(image, seconds, **more))
    assert (found.health, found.message) == (expected, f"Pod p: {cause}")


def test_a_wait_for_a_node_is_never_fatal_and_has_no_counters():
    pod, _ = ran("web:1", 0)
    said = "0/3 nodes are available: 1 Too many pods, 2 Insufficient cpu. preemption: 0/3 nodes"
    scheduled = {"type": "PodScheduled", "status": "False", "message": said}
    found = verdict(900, (pod | {"status": {"conditions": [scheduled]}}, []))
    assert found.health is P
    assert found.message == "Pod p: Unschedulable: Too many pods, Insufficient cpu"


@pytest.mark.parametrize(
    ("restarts", "last_run", "uptime", "expected"),
    [(1, 8, 2, H), (2, 8, 2, P), (4, 8, 2, D), (4, 8, 30, P), (4, 8, 60, H), (9, 86400, 2, H)],
)
def test_only_repeated_and_recent_restarts_count(restarts, last_run, uptime, expected):
    pod, _ = ran("web:1", 0)
    ended = {"exitCode": 1, "startedAt": stamp(START - last_run), "finishedAt": stamp(START)}
    last_state = {"terminated": ended | {"message": "a log line"}}
    pod["status"]["containerStatuses"][0] |= {"restartCount": restarts, "lastState": last_state}
    found = verdict(uptime, (pod, []), own=HEALTHY)
    assert (found.health, found.message) == (expected, "" if expected is H else f"Pod p: {CRASH}")


def test_a_flapping_pod_stays_degraded_between_its_crashes():
    assert {verdict(t, ran("web:flap", t), own=HEALTHY).health for t in range(50, 200)} == {D}


@pytest.mark.parametrize(("working", "expected"), [(2, D), (3, P)])
def test_a_few_broken_pods_among_many_are_not_fatal(working, expected):
    others = (ran("web:1", 60, f"w{number}") for number in range(working))
    assert verdict(60, ran("web:crash", 60), *others).health is expected


@pytest.mark.parametrize(
    "metadata",
    [{"labels": {"hash": "old"}}, {"ownerReferences": []}, {"deletionTimestamp": stamp(START)}],
)
def test_only_current_pods_count(metadata):
    pod, events = ran("web:bad", 60)
    pod["metadata"] |= {"labels": {"hash": "new"}} | metadata
    assert verdict(60, (pod, events), labels={"hash": "new"}) == SHORT


def test_a_statefulset_names_the_old_pod_that_blocks_it():
    found = verdict(60, ran("web:bad", 60), workload=STATEFULSET, labels={"hash": "new"})
    assert (found.health, "delete it" in found.message) == (P, True)


def test_a_change_gets_time_to_fix_older_pods():
    assert [verdict(t, ran("web:bad", t), changed=600).health for t in (610, 645)] == [P, D]


def test_a_jobs_crashes_are_left_to_its_backoff_limit():
    crashing = ran("web:crash", 300, restartPolicy="OnFailure")
    assert verdict(300, crashing, workload=JOB).health is P
    assert verdict(60, ran("web:bad", 60), workload=JOB).health is D
    failed = health.degraded("BackoffLimitExceeded: it has reached the limit")
    found = verdict(9, ran("web:fail", 9, restartPolicy="Never"), own=failed, workload=JOB)
    assert found.message == "BackoffLimitExceeded: Pod p: container web: exit code 1"
    assert found.recheck_in is None


@pytest.mark.parametrize(("seconds", "expected"), [(30, P), (61, D)])
def test_a_refusal_to_create_pods(seconds, expected):
    quota = "forbidden: exceeded quota: q, requested: pods=1"
    said = f'Error creating: pods "web-x1" is {quota}, used: pods=3, limited: pods=3'
    failure = {"type": "ReplicaFailure", "status": "True", "message": said}
    for found in (
        verdict(seconds, owner=OWNER | {"status": {"conditions": [failure]}}),
        verdict(seconds, (None, [event("owner", "FailedCreate", said, at=START + 1)])),
    ):
        assert found.health is expected
        assert found.message == f"FailedCreate: {quota}, limited: pods=3"
    assert verdict(seconds, (None, [event("owner", "FailedCreate", said, at=START - 1)])) == SHORT


@pytest.mark.parametrize(("seconds", "recheck_in"), [(3, 5), (43, 2), (400, 100), (86400, 300)])
def test_rechecks_meet_the_deadline_and_then_back_off(seconds, recheck_in):
    assert verdict(seconds, ran("web:bad", seconds)).recheck_in == recheck_in


def test_the_current_replicaset_is_the_one_with_the_same_template():
    def replicaset(tag, owner="owner"):
        spec = objects.deployment("shop", containers=[{"image": tag}])["spec"]
        labels = spec["template"]["metadata"]["labels"]
        labels["pod-template-hash"] = tag
        metadata = {"uid": tag + owner, "labels": labels, "ownerReferences": [{"uid": owner}]}
        return workloads.essentials({"metadata": metadata, "spec": spec})

    web = objects.deployment("shop", containers=[{"image": "1"}]) | {"metadata": {"uid": "owner"}}
    others = [replicaset("2"), replicaset("1", "stranger")]
    assert DEPLOYMENT.template(web, others) is None
    assert DEPLOYMENT.template(web, [*others, replicaset("1")]).owner["metadata"]["uid"] == "1owner"


@pytest.mark.parametrize(("changed", "now", "expected"), [(-5, 1, D), (5, 6, P), (5, 606, D)])
def test_a_deadline_that_passed_before_the_last_change_starts_again(changed, now, expected):
    late = {"type": "Progressing", "reason": "ProgressDeadlineExceeded"}
    web = {"spec": {}, "status": {"conditions": [late | {"lastUpdateTime": stamp(START)}]}}
    assert health.deployment(web, Moment(START + now, START + changed)).health is expected


@pytest.mark.parametrize(
    ("mode", "annotations", "expected"),
    [
        ("WaitForFirstConsumer", {}, H),
        ("WaitForFirstConsumer", {"volume.kubernetes.io/selected-node": "a"}, P),
        ("Immediate", {}, P),
    ],
)
def test_a_pvc_may_wait_for_its_first_consumer(mode, annotations, expected):
    claim = objects.claim("shop", storageClassName="disk") | {"status": {"phase": "Pending"}}
    claim["metadata"]["annotations"] = annotations
    assert health.pvc(claim, {"volumeBindingMode": mode}).health is expected


@pytest.mark.parametrize("skew", [-3600, 0, 3600])
def test_age_is_measured_by_the_members_clock(skew):
    clock, theirs = ServerClock(), time.time() + skew
    clock.read_header(f"Date: {formatdate(theirs, usegmt=True)}\r\n".encode())
    obj = {"metadata": {"managedFields": [{"manager": "kubeferry", "time": stamp(theirs - 10)}]}}
    assert Moment.of(obj, clock.now()).age == pytest.approx(10, abs=3)
    assert Moment.of(obj, clock.now() - 86400).age > 86400
