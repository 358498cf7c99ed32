"""The rules for databases, brokers, storage and backups.

Each row has a status and its verdict, and sometimes a spec.
"""

import pytest

from kubeferry.kinds.custom_health import judge
from tests.support.custom_resources import conditions, resource

CNPG_HEALTHY = "Cluster in healthy state"
RABBIT_UP = ("AllReplicasReady=True", "ClusterAvailable=True")
CASES = {
    "Cluster.postgresql.cnpg.io": [
        ({"phase": CNPG_HEALTHY, "readyInstances": 3}, "Healthy", {"instances": 3}),
        ({"phase": CNPG_HEALTHY, "readyInstances": 2}, "Progressing", {"instances": 3}),
        (conditions("LastBackupSucceeded=False LastBackupFailed", phase=CNPG_HEALTHY), "Healthy"),
        (conditions("Ready=True", phase="Failing over"), "Progressing"),
        ({"phase": "Cluster is unrecoverable and needs manual intervention"}, "Degraded"),
        (conditions("cnpg.io/hibernation=True", phase=CNPG_HEALTHY), "Unchecked", {"instances": 3}),
        (None, "Progressing"),
    ],
    "Backup.postgresql.cnpg.io": [
        ({"phase": "completed"}, "Healthy"),
        ({"phase": "running"}, "Progressing"),
        ({"phase": "walArchivingFailing"}, "Degraded"),
    ],
    "Database.postgresql.cnpg.io": [
        ({"applied": True}, "Healthy"),
        ({"message": "waiting for the primary"}, "Progressing"),
        ({"applied": False}, "Degraded"),
    ],
    "Pooler.postgresql.cnpg.io": [
        ({"phase": "active"}, "Healthy"),
        ({"phase": "inactive"}, "Progressing"),
        ({"phase": "failed"}, "Degraded"),
    ],
    "Kafka.kafka.strimzi.io": [
        (conditions("Warning=True", "Ready=True"), "Healthy"),
        (conditions("NotReady=True Creating"), "Progressing"),
        (conditions("NotReady=True TimeoutException"), "Degraded"),
        (conditions("ReconciliationPaused=True"), "Unchecked"),
    ],
    "KafkaTopic.kafka.strimzi.io": [(conditions("Ready=False NotSupported"), "Degraded")],
    "KafkaConnector.kafka.strimzi.io": [
        (conditions("NotReady=True NoSuchResourceException"), "Progressing"),
        (conditions("Ready=True", connectorStatus={"tasks": [{"state": "FAILED"}]}), "Degraded"),
    ],
    "KafkaRebalance.kafka.strimzi.io": [
        (conditions("Ready=True"), "Healthy"),
        (conditions("PendingProposal=True"), "Progressing"),
        (conditions("ProposalReady=True"), "Unchecked"),
        (conditions("NotReady=True"), "Degraded"),
    ],
    "Elasticsearch.elasticsearch.k8s.elastic.co": [
        ({"phase": "Ready", "health": "green"}, "Healthy"),
        ({"phase": "Ready", "health": "yellow"}, "Unchecked"),
        ({"phase": "Ready", "health": "red"}, "Degraded"),
        ({"phase": "ApplyingChanges", "health": "red"}, "Progressing"),
        ({"phase": "Invalid", "health": "green"}, "Degraded"),
    ],
    "Kibana.kibana.k8s.elastic.co": [
        ({"health": "green", "availableNodes": 1}, "Healthy", {"count": 1}),
        ({"health": "green", "version": "8.1.0"}, "Progressing", {"version": "8.2.0"}),
        ({"health": "red"}, "Progressing"),
    ],
    "RabbitmqCluster.rabbitmq.com": [
        (conditions(*RABBIT_UP, "NoWarnings=False"), "Healthy"),
        (conditions("AllReplicasReady=False", "ClusterAvailable=True"), "Progressing"),
        (conditions(*RABBIT_UP, "ReconcileSuccess=False FailedCLICommand"), "Progressing"),
        (conditions(*RABBIT_UP, "ReconcileSuccess=False TLSError"), "Degraded"),
    ],
    "Queue.rabbitmq.com": [
        (conditions("Ready=True SuccessfulCreateOrUpdate"), "Healthy"),
        (conditions("Ready=False FailedCreateOrUpdate dial: connection refused"), "Progressing"),
        (conditions("Ready=False FailedCreateOrUpdate inequivalent arg"), "Degraded"),
    ],
    "Tenant.minio.min.io": [
        ({"currentState": "Initialized", "healthStatus": "green"}, "Healthy"),
        ({"currentState": "Initialized", "healthStatus": "red"}, "Progressing"),
        ({"currentState": "Restarting MinIO", "healthStatus": "green"}, "Progressing"),
        ({"currentState": "Tenant credentials are not set properly"}, "Degraded"),
    ],
    "CephCluster.ceph.rook.io": [
        ({"phase": "Ready", "ceph": {"health": "HEALTH_OK"}}, "Healthy"),
        ({"phase": "Ready", "ceph": {"health": "HEALTH_WARN"}}, "Unchecked"),
        ({"phase": "Ready", "ceph": {"health": "HEALTH_ERR"}}, "Degraded"),
        ({"phase": "Progressing", "ceph": {"health": "HEALTH_OK"}}, "Progressing"),
    ],
    "CephObjectStore.ceph.rook.io": [
        ({"phase": "Connected"}, "Healthy"),
        ({"phase": "Progressing"}, "Progressing"),
        ({"phase": "Failure"}, "Degraded"),
    ],
    "Backup.velero.io": [
        ({"phase": "Completed", "warnings": 2}, "Healthy"),
        ({"phase": "ReadyToStart"}, "Progressing"),
        ({"phase": "PartiallyFailed"}, "Degraded"),
    ],
    "Schedule.velero.io": [
        ({"phase": "Enabled"}, "Healthy"),
        ({"phase": "FailedValidation"}, "Degraded"),
    ],
    "BackupStorageLocation.velero.io": [
        ({"phase": "Available"}, "Healthy"),
        ({"phase": "Unavailable"}, "Degraded"),
    ],
    "postgresql.acid.zalan.do": [
        ({"PostgresClusterStatus": "Running"}, "Healthy"),
        ({"PostgresClusterStatus": "Updating"}, "Progressing"),
        ({"PostgresClusterStatus": "SyncFailed"}, "Degraded"),
    ],
    "PerconaXtraDBCluster.pxc.percona.com": [
        (conditions("error=True", "ready=True", state="ready"), "Healthy"),
        (conditions("ready=True", state="initializing"), "Progressing"),
        ({"state": "error"}, "Degraded"),
        ({"state": "paused"}, "Unchecked"),
    ],
    "PerconaPGBackup.pgv2.percona.com": [
        ({"state": "Succeeded"}, "Healthy"),
        ({"state": "Running"}, "Progressing"),
    ],
    "PerconaServerMongoDBRestore.psmdb.percona.com": [
        ({"state": "ready"}, "Healthy"),
        ({"state": "rejected"}, "Degraded"),
    ],
    "MariaDB.k8s.mariadb.com": [
        (conditions("Ready=True StatefulSetReady"), "Healthy"),
        (conditions("Ready=True PendingUpdate"), "Progressing"),
        (
            conditions("Ready=True PendingUpdate"),
            "Unchecked",
            {"updateStrategy": {"type": "OnDelete"}},
        ),
        (conditions("Ready=False InitError"), "Degraded"),
    ],
    "Grant.k8s.mariadb.com": [
        (conditions("Ready=False Failed MariaDB not healthy"), "Progressing")
    ],
    "Backup.k8s.mariadb.com": [
        (conditions("Complete=True JobComplete"), "Healthy"),
        (conditions("Complete=False JobRunning"), "Progressing"),
        (conditions("Complete=True JobFailed"), "Degraded"),
        (conditions("Complete=False CronJobScheduled Scheduled"), "Unchecked"),
        (conditions("Complete=False CronJobScheduled Failed"), "Degraded"),
    ],
    "PostgresCluster.postgres-operator.crunchydata.com": [
        (
            {
                "instances": [
                    {"replicas": n, "readyReplicas": n, "updatedReplicas": n} for n in (1, 3)
                ]
            },
            "Healthy",
        ),
        ({"instances": [{"replicas": 2, "readyReplicas": 2, "updatedReplicas": 1}]}, "Progressing"),
        ({"instances": [{"replicas": 1}]}, "Progressing"),
        (conditions("PersistentVolumeResizeError=True"), "Degraded"),
    ],
    "MongoDBCommunity.mongodbcommunity.mongodb.com": [
        ({"phase": "Running"}, "Healthy"),
        ({"phase": "Pending"}, "Progressing"),
        ({"phase": "Failed"}, "Degraded"),
        (None, "Progressing"),
    ],
    "ClickHouseInstallation.clickhouse.altinity.com": [
        ({"status": "Completed", "errors": ["an old error"]}, "Healthy"),
        ({"status": "InProgress"}, "Progressing"),
        ({"status": "Aborted"}, "Degraded"),
    ],
    "RedisCluster.redis.redis.opstreelabs.in": [
        ({"state": "Ready"}, "Healthy"),
        ({"state": "Bootstrap"}, "Progressing"),
        ({"state": "Failed"}, "Degraded"),
    ],
    "Volume.longhorn.io": [
        ({"state": "attached", "robustness": "healthy"}, "Healthy"),
        ({"state": "attached", "robustness": "degraded"}, "Progressing"),
        ({"state": "detached", "robustness": "faulted"}, "Degraded"),
        ({"state": "detached", "robustness": "unknown"}, "Unchecked"),
    ],
    "VolumeSnapshot.snapshot.storage.k8s.io": [
        ({"readyToUse": True}, "Healthy"),
        ({"readyToUse": False}, "Progressing"),
        ({"error": {"message": "the object has been modified"}}, "Progressing"),
        ({"readyToUse": False, "error": {"message": "no such class"}}, "Degraded"),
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
    ("kind", "status"),
    [
        ("Backup.postgresql.cnpg.io", {"phase": "failed", "error": "the cause"}),
        ("Kafka.kafka.strimzi.io", conditions("NotReady=True TimeoutException the cause")),
        ("Schedule.velero.io", {"phase": "FailedValidation", "validationErrors": ["the cause"]}),
        ("PerconaXtraDBCluster.pxc.percona.com", {"state": "error", "message": ["the cause"]}),
        ("PerconaServerMongoDB.psmdb.percona.com", {"state": "error", "message": "the cause"}),
        (
            "CephCluster.ceph.rook.io",
            {"ceph": {"health": "HEALTH_ERR", "details": {"OSD_FULL": {"message": "the cause"}}}},
        ),
    ],
)
def test_a_failure_names_its_cause(kind, status):
    assert judge(resource(kind, status), has_status=True, age=None).message.endswith(": the cause")
