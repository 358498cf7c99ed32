import pytest

from kubeferry.kinds.custom_health import judge
from tests.support.custom_resources import conditions, resource

ACCEPTED = conditions("Accepted=True", "ResolvedRefs=True")
SYNCED = {"sync": {"status": "Synced"}}

CASES = {
    "Gateway.gateway.networking.k8s.io": [
        (conditions("Accepted=True", "Programmed=True", listeners=[ACCEPTED]), "Healthy"),
        (conditions("Accepted=True"), "Progressing"),
        (conditions("Programmed=True", listeners=[conditions("Conflicted=True")]), "Degraded"),
    ],
    "GRPCRoute.gateway.networking.k8s.io": [
        ({"parents": [ACCEPTED]}, "Healthy"),
        ({"parents": []}, "Progressing"),
        ({"parents": [conditions("Accepted=True", "ResolvedRefs=False")]}, "Degraded"),
    ],
    "Certificate.cert-manager.io": [
        (conditions("Ready=True"), "Healthy"),
        (conditions("Ready=False Expired", "Issuing=True Expired"), "Progressing"),
    ],
    "Issuer.cert-manager.io": [(conditions("Ready=False ErrGetKeyPair"), "Degraded")],
    "Order.acme.cert-manager.io": [
        ({"state": "ready"}, "Progressing"),
        ({"state": "valid"}, "Healthy"),
    ],
    "ClusterExternalSecret.external-secrets.io": [
        ({"failedNamespaces": [{"namespace": "shop"}]}, "Degraded"),
    ],
    "SealedSecret.bitnami.com": [
        (conditions("Synced=True"), "Healthy"),
        (conditions("Synced=False"), "Degraded"),
        (None, "Unchecked"),
    ],
    "Prometheus.monitoring.coreos.com": [
        (None, "Progressing"),
        (conditions("Available=Degraded SomePodsNotReady", "Reconciled=True"), "Progressing"),
        (conditions("Available=True", "Reconciled=False"), "Degraded"),
        (conditions("Available=True", "Reconciled=True"), "Healthy"),
    ],
    "PodMonitor.monitoring.coreos.com": [
        ({"bindings": [conditions("Accepted=False InvalidConfiguration")]}, "Degraded"),
    ],
    "VirtualService.networking.istio.io": [
        (None, "Healthy"),
        ({"validationMessages": [{"level": "ERROR"}]}, "Degraded"),
    ],
    "ScaledObject.keda.sh": [
        (conditions("Ready=True", "Active=False", "Fallback=False", "Paused=Unknown"), "Healthy"),
        (conditions("Ready=True", "Fallback=True"), "Degraded"),
    ],
    "Rollout.argoproj.io": [
        (conditions("Available=True", phase="Paused"), "Progressing"),
        (conditions("Paused=False", phase="Healthy", observedGeneration="7f9c"), "Healthy"),
        (conditions("Available=True", stableRS="a", currentPodHash="b"), "Progressing"),
    ],
    "Workflow.argoproj.io": [
        ({"phase": "Running", "nodes": {"a": {"phase": "Failed"}}}, "Progressing"),
    ],
    "Application.argoproj.io": [
        (SYNCED | {"health": {"status": "Healthy"}}, "Healthy"),
        (SYNCED | {"health": {"status": "Missing"}}, "Progressing"),
        (SYNCED | {"conditions": [{"type": "ComparisonError"}]}, "Degraded"),
    ],
    "Canary.flagger.app": [
        ({"phase": "Initialized"}, "Healthy"),
        ({"phase": "WaitingPromotion"}, "Progressing"),
    ],
    "HelmRelease.helm.toolkit.fluxcd.io": [
        (conditions("Ready=True", "TestSuccess=False TestFailed"), "Healthy"),
        (conditions("Ready=False UpgradeFailed", "Reconciling=True"), "Degraded"),
        (conditions("Ready=False DependencyNotReady"), "Progressing"),
    ],
    "Bucket.s3.aws.upbound.io": [
        (conditions("Synced=True"), "Progressing"),
        (conditions("Synced=True", "Ready=True", atProvider={"state": "pending"}), "Healthy"),
        (conditions("Synced=False ReconcileError", "Ready=True"), "Degraded"),
    ],
    "ProviderConfig.aws.upbound.io": [({"users": 2}, "Healthy")],
    "Provider.pkg.crossplane.io": [
        (conditions("Installed=True"), "Progressing"),
        (conditions("Installed=True", "Healthy=True"), "Healthy"),
    ],
    "Machine.cluster.x-k8s.io": [
        ({"phase": "Provisioned"}, "Progressing"),
        ({"phase": "Running"}, "Healthy"),
    ],
    "Cluster.cluster.x-k8s.io": [(conditions("Ready=True", phase="Provisioned"), "Healthy")],
    "NodePool.karpenter.sh": [
        (conditions("Ready=True", "NodeRegistrationHealthy=Unknown"), "Healthy"),
    ],
    "ClusterPolicy.kyverno.io": [(conditions("Ready=True", ready=False), "Healthy")],
    "ConstraintTemplate.templates.gatekeeper.sh": [
        ({"created": True, "byPod": [{"observedGeneration": 1}]}, "Healthy"),
        ({"created": True, "byPod": [{"errors": [{"message": "bad Rego"}]}]}, "Degraded"),
    ],
    "Revision.serving.knative.dev": [(conditions("Ready=True", "Active=False"), "Healthy")],
    "Service.serving.knative.dev": [(conditions("Ready=False RevisionMissing"), "Degraded")],
    "Subscription.operators.coreos.com": [
        (conditions("CatalogSourcesUnhealthy=False", state="AtLatestKnown"), "Healthy"),
        (conditions("ResolutionFailed=True", state="AtLatestKnown"), "Degraded"),
    ],
    "PipelineRun.tekton.dev": [
        (conditions("Succeeded=Unknown Running"), "Progressing"),
        (conditions("Succeeded=False CouldntGetTask"), "Degraded"),
    ],
    "Route.route.openshift.io": [
        ({"ingress": [conditions("Admitted=True")]}, "Healthy"),
        ({"ingress": [conditions("Admitted=False HostAlreadyClaimed")]}, "Degraded"),
    ],
}


@pytest.mark.parametrize(
    ("kind", "status", "expected"), [(kind, *each) for kind in CASES for each in CASES[kind]]
)
def test_a_status_is_read_as_its_project_means_it(kind, status, expected):
    assert judge(resource(kind, status), has_status=True, age=None).health == expected


@pytest.mark.parametrize(("form", "expected"), [("oci", "Healthy"), ("default", "Progressing")])
def test_an_oci_helm_repository_waits_for_no_controller(form, expected):
    kind = "HelmRepository.source.toolkit.fluxcd.io"
    obj = resource(kind, {"observedGeneration": -1}, spec={"type": form})
    assert judge(obj, has_status=True, age=0).health == expected


def test_a_rollout_waits_until_its_workload_is_observed():
    obj = resource("Rollout.argoproj.io", {"phase": "Healthy", "workloadObservedGeneration": "1"})
    obj["metadata"]["annotations"] = {"rollout.argoproj.io/workload-generation": "2"}
    assert judge(obj, has_status=True, age=None).health == "Progressing"
