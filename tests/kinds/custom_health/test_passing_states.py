"""States that look like failures and pass, beside the failures that they resemble."""

import pytest

from kubeferry.kinds.custom_health import judge
from tests.support.custom_resources import conditions, resource

NO_CERTIFICATE = conditions("Programmed=False Invalid", "ResolvedRefs=False InvalidCertificateRef")
CONFLICTED = conditions("Conflicted=True HostnameConflict")
CONNECTING = {"connectionState": {"lastObservedState": "CONNECTING"}}
CONNECTED = {"connectionState": {"lastObservedState": "READY"}}

CASES = {
    "Certificate.cert-manager.io": [
        (conditions("Ready=False InvalidKeyPair"), "Progressing"),
        (conditions("Ready=False DoesNotExist", "Issuing=False policy.example.com"), "Degraded"),
        (conditions("Ready=True", "Issuing=False Failed"), "Healthy"),
    ],
    "ClusterIssuer.cert-manager.io": [
        (conditions('Ready=False ErrGetKeyPair secrets "ca" not found'), "Progressing"),
        (conditions("Ready=False ErrInvalidKeyPair certificate is not a CA"), "Degraded"),
    ],
    "Order.acme.cert-manager.io": [
        ({"state": "valid", "authorizations": [{"initialState": "pending"}]}, "Healthy"),
        ({"state": "errored"}, "Degraded"),
    ],
    "Bundle.trust.cert-manager.io": [
        (conditions("Synced=False SourceNotFound"), "Progressing"),
        (conditions("Synced=False SecretTargetsDisabled"), "Degraded"),
    ],
    "Gateway.gateway.networking.k8s.io": [
        (conditions("Accepted=False ListenersNotValid", listeners=[NO_CERTIFICATE]), "Progressing"),
        (conditions("Accepted=True", listeners=[NO_CERTIFICATE, CONFLICTED]), "Degraded"),
        (conditions("Accepted=False ListenersNotValid"), "Degraded"),
        (conditions("Accepted=False NotReconciled"), "Progressing"),
        (conditions("Accepted=True", "Programmed=False AddressNotUsable"), "Degraded"),
    ],
    "BackendTLSPolicy.gateway.networking.k8s.io": [
        ({"ancestors": [conditions("Accepted=True")]}, "Healthy"),
        ({"ancestors": [conditions("Accepted=False Conflicted")]}, "Degraded"),
    ],
    "Kustomization.kustomize.toolkit.fluxcd.io": [
        (conditions("Ready=False ArtifactFailed Source artifact not found"), "Progressing"),
        (conditions("Ready=False ArtifactFailed kustomization path not found"), "Degraded"),
        (conditions("Ready=False HealthCheckCanceled"), "Progressing"),
    ],
    "DestinationRule.networking.istio.io": [
        ({"validationMessages": [{"level": 8}]}, "Healthy"),
        ({"validationMessages": [{"level": 8}, {"level": 3}]}, "Degraded"),
    ],
    "Policy.kyverno.io": [(conditions("Ready=False Failed Not ready yet"), "Progressing")],
    "ValidatingPolicy.policies.kyverno.io": [
        (None, "Progressing"),
        ({"conditionStatus": conditions("WebhookConfigured=False Failed")}, "Progressing"),
        ({"conditionStatus": conditions("WebhookConfigured=True", ready=True)}, "Healthy"),
    ],
    "Trigger.eventing.knative.dev": [
        (conditions("Ready=False Unable", "SubscriberResolved=False Unable"), "Progressing"),
        (conditions("Ready=False NotSubscribed", "SubscriberResolved=True"), "Degraded"),
    ],
    "CatalogSource.operators.coreos.com": [
        (CONNECTING | {"reason": "InvalidIntervalError"}, "Progressing"),
        (CONNECTED | {"reason": "SpecInvalidError"}, "Degraded"),
        (CONNECTED, "Healthy"),
    ],
    "ClusterExtension.olm.operatorframework.io": [
        (conditions("Installed=True", "Progressing=True Succeeded"), "Healthy"),
        (conditions("Installed=False Failed", "Progressing=True Retrying"), "Progressing"),
        (conditions("Installed=True", "Progressing=False Blocked"), "Degraded"),
    ],
    "ClusterCatalog.olm.operatorframework.io": [
        (conditions("Serving=True Available", "Progressing=True Succeeded"), "Healthy"),
        (conditions("Serving=False UserSpecifiedUnavailable"), "Unchecked"),
    ],
    "EventListener.triggers.tekton.dev": [
        (conditions("Ready=False", "Available=False MinimumReplicasUnavailable"), "Progressing"),
        (conditions("Ready=False", "Progressing=False ProgressDeadlineExceeded"), "Degraded"),
    ],
    "ImageStream.image.openshift.io": [
        ({"tags": [conditions("ImportSuccess=False")]}, "Degraded"),
    ],
    "TemplateInstance.template.openshift.io": [(None, "Unchecked")],
}


@pytest.mark.parametrize(
    ("kind", "status", "expected"), [(kind, *each) for kind in CASES for each in CASES[kind]]
)
def test_only_a_failure_is_degraded(kind, status, expected):
    assert judge(resource(kind, status), has_status=True, age=None).health == expected


def test_an_istio_error_is_named_by_its_own_code():
    messages = [
        {"level": "WARNING", "type": {"code": "IST0130"}},
        {"level": "ERROR", "type": {"code": "IST0101"}},
    ]
    obj = resource("VirtualService.networking.istio.io", {"validationMessages": messages})
    assert judge(obj, has_status=True, age=None).message == "analysis found an error: IST0101"
