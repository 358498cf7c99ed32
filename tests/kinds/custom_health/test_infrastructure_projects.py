"""The rules for networking, cloud resources, secrets and cluster add-ons.

Each row has a status and its verdict, and sometimes a spec.
"""

import pytest

from kubeferry.kinds.custom_health import judge
from tests.support.custom_resources import conditions, resource

CASES = {
    "CiliumNetworkPolicy.cilium.io": [
        (conditions("Valid=True"), "Healthy"),
        (conditions("Valid=False"), "Degraded"),
        (None, "Unchecked"),
    ],
    "Installation.operator.tigera.io": [
        (conditions("Ready=True AllObjectsAvailable", "Degraded=False"), "Healthy"),
        (conditions("Ready=False", "Degraded=True ResourceNotReady"), "Progressing"),
        (conditions("Ready=False", "Degraded=True PodFailure"), "Degraded"),
    ],
    "HTTPProxy.projectcontour.io": [
        (conditions("Valid=True", currentStatus="valid"), "Healthy"),
        ({"currentStatus": "NotReconciled"}, "Progressing"),
        (conditions("Valid=False", currentStatus="orphaned"), "Progressing"),
        (conditions("Valid=False", currentStatus="invalid"), "Degraded"),
    ],
    "KongConsumer.configuration.konghq.com": [
        (conditions("Programmed=True"), "Healthy"),
        (conditions("Programmed=Unknown Pending"), "Progressing"),
        (conditions("Programmed=False Invalid"), "Degraded"),
    ],
    "KongPlugin.configuration.konghq.com": [
        (conditions("Programmed=Unknown Pending"), "Unchecked")
    ],
    "SecurityPolicy.gateway.envoyproxy.io": [
        ({"ancestors": [conditions("Accepted=True")]}, "Healthy"),
        ({"ancestors": [conditions("Accepted=False TargetNotFound")]}, "Progressing"),
        (
            {"ancestors": [conditions("Accepted=True"), conditions("Accepted=False Invalid")]},
            "Degraded",
        ),
    ],
    "HTTPRoute.policy.linkerd.io": [
        ({"parents": [conditions("Accepted=True", "ResolvedRefs=True")]}, "Healthy"),
        ({"parents": [conditions("Accepted=False NoMatchingParent")]}, "Degraded"),
    ],
    "Bucket.s3.services.k8s.aws": [
        (conditions("ACK.ResourceSynced=True"), "Healthy"),
        (conditions("ACK.ResourceSynced=False", status="available"), "Progressing"),
        (conditions("ACK.Recoverable=True"), "Progressing"),
        (conditions("ACK.Terminal=True", "ACK.ResourceSynced=True"), "Degraded"),
    ],
    "SQLInstance.sql.cnrm.cloud.google.com": [
        (conditions("Ready=True UpToDate"), "Healthy"),
        (conditions("Ready=False DependencyNotFound"), "Progressing"),
        (conditions("Ready=False UpdateFailed"), "Degraded"),
    ],
    "ConfigConnector.core.cnrm.cloud.google.com": [({"healthy": True}, "Healthy")],
    "ManagedCertificate.networking.gke.io": [
        ({"certificateStatus": "Active"}, "Healthy"),
        (
            {"certificateStatus": "Provisioning", "domainStatus": [{"status": "FailedNotVisible"}]},
            "Progressing",
        ),
        ({"certificateStatus": "ProvisioningFailedPermanently"}, "Degraded"),
    ],
    "ResourceGroup.resources.azure.com": [
        (conditions("Ready=True Succeeded"), "Healthy"),
        (
            {
                "conditions": [
                    {
                        "type": "Ready",
                        "status": "False",
                        "severity": "Warning",
                        "reason": "Conflict",
                    }
                ]
            },
            "Progressing",
        ),
        ({"conditions": [{"type": "Ready", "status": "False", "severity": "Error"}]}, "Degraded"),
    ],
    "VaultAuth.secrets.hashicorp.com": [
        ({"valid": True}, "Healthy"),
        ({"valid": False}, "Degraded"),
    ],
    "VaultStaticSecret.secrets.hashicorp.com": [
        (conditions("SecretSynced=True"), "Healthy"),
        (conditions("SecretSynced=False"), "Degraded"),
    ],
    "SopsSecret.isindir.github.com": [
        ({"message": "Healthy"}, "Healthy"),
        (None, "Progressing"),
        ({"message": "Decryption error"}, "Degraded"),
    ],
    "Flow.logging.banzaicloud.io": [
        ({"active": True}, "Healthy"),
        ({"active": True, "problems": ["no such output"]}, "Progressing"),
    ],
    "ClusterPolicy.nvidia.com": [
        ({"state": "ready"}, "Healthy"),
        (conditions("Error=True OperandNotReady", state="notReady"), "Progressing"),
        (conditions("Error=True ReconcileFailed", state="notReady"), "Degraded"),
    ],
    "ManagedCluster.cluster.open-cluster-management.io": [
        (conditions("ManagedClusterConditionAvailable=True"), "Healthy"),
        (conditions("HubAcceptedManagedCluster=True"), "Progressing"),
        (conditions("ManagedClusterConditionAvailable=False"), "Degraded"),
    ],
    "Placement.cluster.open-cluster-management.io": [
        (conditions("PlacementSatisfied=True", "PlacementMisconfigured=False"), "Healthy"),
        (conditions("PlacementSatisfied=False"), "Progressing"),
        (conditions("PlacementMisconfigured=True"), "Degraded"),
    ],
    "ManifestWork.work.open-cluster-management.io": [
        (conditions("Applied=True", "Available=True"), "Healthy"),
        (conditions("Applied=False", "Available=True"), "Degraded"),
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


@pytest.mark.parametrize(
    "kind",
    [
        "IPAddressPool.metallb.io",
        "GlobalNetworkPolicy.crd.projectcalico.org",
        "IngressRoute.traefik.io",
        "Server.policy.linkerd.io",
        "SecretProviderClass.secrets-store.csi.x-k8s.io",
        "KongPlugin.configuration.konghq.com",
        "TLSCertificateDelegation.projectcontour.io",
        "VolumeSnapshotLocation.velero.io",
        "VolumeSnapshotClass.snapshot.storage.k8s.io",
        "ScheduledBackup.postgresql.cnpg.io",
        "KafkaNodePool.kafka.strimzi.io",
        "Instrumentation.opentelemetry.io",
        "ServingRuntime.serving.kserve.io",
    ],
)
def test_configuration_is_not_waited_for(kind):
    assert judge(resource(kind), has_status=True, age=0).health == "Healthy"
