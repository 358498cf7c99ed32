# From open-cluster-management.io/api.
project: Open Cluster Management
rules:
  - groups: [cluster.open-cluster-management.io]
    kinds: [ManagedCluster]
    reports: always
    checks:
      - {is: Degraded, condition: HubDeniedManagedCluster}
      - {is: Degraded, condition: ManagedClusterConditionAvailable, status: "False"}
      - {is: Healthy, condition: ManagedClusterConditionAvailable}
    otherwise: Progressing
  - groups: [cluster.open-cluster-management.io]
    kinds: [Placement]
    reports: always
    checks:
      - {is: Degraded, condition: PlacementMisconfigured}
      - {is: Healthy, condition: PlacementSatisfied}
    otherwise: Progressing
  - groups: [cluster.open-cluster-management.io]
    kinds: [ManagedClusterSet]
    reports: never
  - groups: [work.open-cluster-management.io]
    kinds: [ManifestWork]
    reports: always
    checks:
      - {is: Degraded, condition: Applied, status: "False"}
