"""The rules for operators that run applications, jobs and virtual machines.

Each row has a status and its verdict, and sometimes a spec.
"""

import pytest

from kubeferry.kinds.custom_health import judge
from tests.support.custom_resources import conditions, resource

ALWAYS = {"restartPolicy": {"type": "Always"}}
THREE = {"replicas": 3}
CASES = {
    "Keycloak.k8s.keycloak.org": [
        (conditions("Ready=True", "HasErrors=False"), "Healthy"),
        (conditions("Ready=True", "RollingUpdate=True"), "Progressing"),
        (conditions("Ready=False", "HasErrors=True"), "Degraded"),
    ],
    "KeycloakRealmImport.k8s.keycloak.org": [
        (conditions("Done=True", "Started=False"), "Healthy"),
        (conditions("Done=False", "Started=True"), "Progressing"),
    ],
    "Grafana.grafana.integreatly.org": [
        ({"stage": "complete", "stageStatus": "success"}, "Healthy"),
        ({"stage": "complete", "stageStatus": "failed"}, "Progressing"),
        ({"stage": "ingress", "stageStatus": "failed"}, "Degraded"),
    ],
    "GrafanaDashboard.grafana.integreatly.org": [
        (conditions("DashboardSynchronized=True ApplySuccessful"), "Healthy"),
        (conditions("NoMatchingInstance=True EmptyAPIReply"), "Progressing"),
        (conditions("DashboardSynchronized=False ApplyFailed"), "Degraded"),
    ],
    "OpenTelemetryCollector.opentelemetry.io": [
        (conditions("Ready=True"), "Healthy"),
        ({"scale": {"statusReplicas": "2/2"}}, "Healthy"),
        ({"scale": {"statusReplicas": "1/2"}}, "Progressing"),
        ({"version": "0.1.0"}, "Healthy", {"mode": "sidecar"}),
    ],
    "Jaeger.jaegertracing.io": [
        ({"phase": "Running"}, "Healthy"),
        ({"phase": ""}, "Progressing"),
        ({"phase": "Failed"}, "Degraded"),
    ],
    "VMAgent.operator.victoriametrics.com": [
        ({"updateStatus": "operational"}, "Healthy"),
        ({"updateStatus": "expanding"}, "Progressing"),
        ({"updateStatus": "failed"}, "Degraded"),
    ],
    "VMRule.operator.victoriametrics.com": [
        (None, "Healthy"),
        ({"updateStatus": "failed"}, "Degraded"),
    ],
    "SparkApplication.sparkoperator.k8s.io": [
        ({"applicationState": {"state": "COMPLETED"}}, "Healthy"),
        ({"applicationState": {"state": "RUNNING"}}, "Progressing"),
        ({"applicationState": {"state": "RUNNING"}}, "Healthy", ALWAYS),
        ({"applicationState": {"state": "SUBMISSION_FAILED"}}, "Degraded"),
    ],
    "ScheduledSparkApplication.sparkoperator.k8s.io": [
        ({"scheduleState": "Scheduled"}, "Healthy"),
        ({"scheduleState": "FailedValidation"}, "Degraded"),
    ],
    "FlinkDeployment.flink.apache.org": [
        ({"lifecycleState": "STABLE", "jobStatus": {"state": "RUNNING"}}, "Healthy"),
        ({"lifecycleState": "STABLE", "jobManagerDeploymentStatus": "READY"}, "Healthy"),
        ({"lifecycleState": "STABLE", "jobStatus": {"state": "RESTARTING"}}, "Progressing"),
        ({"lifecycleState": "ROLLED_BACK", "jobStatus": {"state": "RUNNING"}}, "Degraded"),
        ({"lifecycleState": "DEPLOYED", "jobManagerDeploymentStatus": "ERROR"}, "Degraded"),
    ],
    "JobSet.jobset.x-k8s.io": [
        (conditions("Completed=True"), "Healthy"),
        (conditions("StartupPolicyCompleted=True"), "Progressing"),
        (conditions("Failed=True"), "Degraded"),
    ],
    "TestRun.k6.io": [
        ({"stage": "finished"}, "Unchecked"),
        (conditions("TestRunRunning=True", stage="started"), "Progressing"),
        ({"stage": "error"}, "Degraded"),
    ],
    "RayCluster.ray.io": [
        ({"state": "ready"}, "Healthy"),
        (conditions("HeadPodReady=False", state="ready"), "Progressing"),
        (conditions("ReplicaFailure=True"), "Degraded"),
    ],
    "RayJob.ray.io": [
        ({"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}, "Healthy"),
        ({"jobDeploymentStatus": "Retrying", "jobStatus": "FAILED"}, "Progressing"),
        ({"jobDeploymentStatus": "Failed"}, "Degraded"),
    ],
    "RayService.ray.io": [
        (conditions("Ready=True"), "Healthy"),
        (conditions("Ready=True", "UpgradeInProgress=True"), "Progressing"),
        (conditions("Ready=False InitializingTimeout"), "Degraded"),
    ],
    "InferenceService.serving.kserve.io": [
        (conditions("Ready=True", modelStatus={"transitionStatus": "UpToDate"}), "Healthy"),
        (conditions("Ready=True", modelStatus={"transitionStatus": "InProgress"}), "Progressing"),
        (
            conditions("Ready=True", modelStatus={"transitionStatus": "BlockedByFailedLoad"}),
            "Degraded",
        ),
    ],
    "VirtualMachine.kubevirt.io": [
        (conditions("Ready=True", printableStatus="Running"), "Healthy"),
        ({"printableStatus": "ErrorUnschedulable"}, "Progressing"),
        ({"printableStatus": "Stopped"}, "Progressing", {"runStrategy": "Always"}),
        ({"printableStatus": "Stopped"}, "Unchecked", {"runStrategy": "Halted"}),
        ({"printableStatus": "CrashLoopBackOff"}, "Degraded"),
    ],
    "VirtualMachineInstance.kubevirt.io": [
        (conditions("Ready=True", phase="Running"), "Healthy"),
        (conditions("Ready=False", phase="Running"), "Progressing"),
        ({"phase": "Failed"}, "Degraded"),
    ],
    "KubeVirt.kubevirt.io": [
        (conditions("Available=True", "Progressing=False", "Degraded=False"), "Healthy"),
        (conditions("Available=True", "Progressing=True", "Degraded=True"), "Progressing"),
    ],
    "DataVolume.cdi.kubevirt.io": [
        ({"phase": "Succeeded"}, "Healthy"),
        ({"phase": "PVCBound"}, "Progressing"),
        ({"phase": "WaitForFirstConsumer"}, "Unchecked"),
        ({"phase": "Failed"}, "Degraded"),
    ],
    "VerticalPodAutoscaler.autoscaling.k8s.io": [
        (conditions("RecommendationProvided=True"), "Healthy"),
        (conditions("RecommendationProvided=False"), "Unchecked"),
        (conditions("ConfigUnsupported=True"), "Degraded"),
    ],
    "CloneSet.apps.kruise.io": [
        ({"updatedReplicas": 3, "availableReplicas": 3}, "Healthy", THREE),
        ({"updatedReplicas": 1, "availableReplicas": 3}, "Progressing", THREE),
        (
            {"updatedReplicas": 1, "availableReplicas": 3},
            "Healthy",
            THREE | {"updateStrategy": {"partition": 2}},
        ),
        (conditions("FailedScale=True"), "Degraded"),
    ],
    "StatefulSet.apps.kruise.io": [
        ({"updatedReplicas": 3, "readyReplicas": 3}, "Healthy", THREE),
        ({"updatedReplicas": 3, "readyReplicas": 2}, "Progressing", THREE),
        ({"readyReplicas": 3}, "Unchecked", THREE | {"updateStrategy": {"type": "OnDelete"}}),
        (conditions("FailedCreatePod=True"), "Degraded"),
    ],
    "SidecarSet.apps.kruise.io": [
        ({"matchedPods": 2, "readyPods": 2, "updatedReadyPods": 2}, "Healthy"),
        ({"matchedPods": 2, "readyPods": 2, "updatedReadyPods": 1}, "Progressing"),
    ],
}


@pytest.mark.parametrize(
    ("kind", "row"),
    [pytest.param(kind, row, id=kind) for kind, rows in CASES.items() for row in rows],
)
def test_a_status_is_read_as_its_project_means_it(kind, row):
    status, expected, *spec = row
    obj = resource(kind, status, spec=spec[0] if spec else {})
    assert judge(obj, has_status=True, age=None).health == expected
