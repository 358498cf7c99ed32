"""The table of per-kind rules. It applies in every mode."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from kubeferry.apis.health import CopyHealth
from kubeferry.apis.steps import Step
from kubeferry.core.keys import GVR, SERVICES, Key, Object
from kubeferry.kinds import adjustments, aggregation, health, jobs, origins, rollbacks, workloads
from kubeferry.kinds.aggregation import Aggregation
from kubeferry.kinds.workloads import Workload

_TEMPLATE = "spec.template.spec"


@dataclass(frozen=True)
class Rules:
    """How objects of one type are copied. Paths are dotted, and `*` is each item of a list."""

    #: Fields that mean nothing on another cluster. This rule and the next three strip what a
    #: cluster has generated, so they do not apply to a manifest.
    drop: tuple[str, ...] = ()
    #: Fields that the cluster fills in. They are dropped unless a user set the value.
    drop_unless_chosen: tuple[str, ...] = ()
    #: Patterns of labels and annotations to drop, because the cluster's controllers write them.
    drop_metadata: tuple[str, ...] = ()
    #: Makes, in place, any further change that depends on the object's content.
    adjust: Callable[[Object], None] = lambda _: None
    #: Drops, in place, the fields that no copy may have, even if a manifest sets them.
    adjust_always: Callable[[Object], None] = lambda _: None
    #: JSON pointers to fields that are left to the member once the copy exists.
    retained_fields: tuple[str, ...] = ()
    #: The retained fields that bind the object to its data. If a manifest sets one, the copy must
    #: match it.
    binding: tuple[str, ...] = ()
    #: Given a manifest, pointers to its immutable fields that the API server adds to at creation.
    completed_fields: Callable[[Object], tuple[str, ...]] = lambda _: ()
    #: Fields that each cluster's own controller may fill in. A member's value then stays.
    injected: tuple[str, ...] = ()
    #: Placeholder values that a chart ships for its own controller to replace.
    placeholders: tuple[tuple[str, object], ...] = ()
    #: Fields in which a member's controller may replace any value, until the source's changes.
    starting_values: tuple[str, ...] = ()
    #: Empty values have a meaning, such as "deny all", so no controller may fill them in.
    blanks_are_meant: bool = False
    #: Whether an HPA can set its `spec.replicas`. For a custom type, the CRD says so.
    scales: bool = False
    #: A top-level list of named items. Items that a member's controller adds to it are kept.
    shared_list: str = ""
    #: Which objects of this type belong to their cluster, and are never copied.
    cluster_local: Callable[[Key, Object], bool] = lambda *_: False
    #: Whether a manifest only asks the member to generate the object, as for a token Secret.
    is_request: Callable[[Key, Object], bool] = lambda *_: False
    #: Whether every cluster creates such an object itself, so an existing one is not a conflict.
    is_standard: Callable[[Object], bool] = lambda _: False
    #: The objects from which a controller may have made this one, without an owner reference.
    unlisted_parents: Callable[[Key], Iterable[Key]] = lambda _: ()
    #: The path to the Pod spec, in a kind that has one.
    pod_spec: str = ""
    #: Its controller replaces running Pods when the Pod template changes.
    replaces_pods: bool = False
    #: Deleting such an object destroys data beyond the object itself.
    holds_data: bool = False
    #: When the object is recreated, its dependants are orphaned for the new object to adopt.
    keeps_dependants: bool = False
    #: Given a deleted object's metadata, whether it was deleted because its TTL expired.
    has_expired: Callable[[Object], bool] = lambda _: False
    #: Whether the object is running work that will finish, as a Job does.
    is_running: Callable[[Object], bool] = lambda _: False
    #: The health check. If unset, built-in kinds are always Healthy, and custom kinds are checked
    #: by their conditions.
    health: Callable[[Object], CopyHealth] | None = None
    #: How the object runs Pods, which are read to find why it is not healthy.
    workload: Workload | None = None
    #: Its health can depend on its StorageClass.
    has_storage_class: bool = False
    #: How the copies' statuses combine. Unset: the least healthy copy's status is taken.
    aggregation: Aggregation | None = None
    #: The object intercepts API requests, so it is created last and deleted first.
    comes_last: bool = False
    #: The step of a release from which an unwanted copy is pruned. It is earlier for an object
    #: that could keep the release from being applied, or from becoming healthy.
    pruned_from: Step = Step.PRUNE
    #: It runs once, so a hook of this kind is created again for each release.
    runs_once: bool = False
    #: JSON pointers to fields that a rollback leaves as they are, because data depends on them.
    kept_on_rollback: tuple[str, ...] = ()
    #: Pointers to fields within those that a rollback does write. `merge_on_rollback` is given the
    #: earlier body and the live object, and returns a body with their values.
    merged_on_rollback: tuple[str, ...] = ()
    merge_on_rollback: Callable[[Object, Object], Object] | None = None
    #: Adjusts a Reflection's copy. Returns None to skip the object.
    reflect: Callable[[Object], Object | None] = lambda body: body
    #: A Reflection orphans an unwanted copy, instead of deleting it.
    orphan_reflected: bool = False


_BINDING_METADATA = (
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.kubernetes.io/*",
    "volume.beta.kubernetes.io/storage-provisioner",
)
_REVISION_METADATA = ("deployment.kubernetes.io/*",)
_WEBHOOKS = Rules(
    injected=("webhooks.*.clientConfig.caBundle",),
    # istiod switches to Fail once it is ready.
    placeholders=(("webhooks.*.failurePolicy", "Ignore"),),
    # Knative rewrites its rules, and AKS adds to every namespace selector.
    starting_values=tuple(
        f"webhooks.*.{name}"
        for name in ("rules", "namespaceSelector", "objectSelector", "clientConfig.service")
    ),
    comes_last=True,
    pruned_from=Step.APPLY,
)
_RESTRICTION = Rules(pruned_from=Step.VERIFY)

_NO_RULES = Rules()
# Other groups under k8s.io, such as the Gateway API's, come from CRDs.
_BUILT_IN_GROUPS = {
    f"{name}.k8s.io"
    for name in (
        *("admissionregistration", "certificates", "coordination", "discovery", "events"),
        *("flowcontrol.apiserver", "networking", "node", "rbac.authorization", "resource"),
        *("scheduling", "storage"),
    )
}

RULES: dict[str, Rules] = {
    "configmaps": Rules(cluster_local=origins.is_local_configmap),
    "secrets": Rules(cluster_local=origins.is_credential, is_request=origins.asks_for_token),
    "services": Rules(
        drop_unless_chosen=(
            "spec.ports.*.nodePort",
            "spec.healthCheckNodePort",
            "spec.ipFamilies",
            "spec.ipFamilyPolicy",
        ),
        drop_metadata=("service.*.openshift.io/serving-cert-signed-by",),
        adjust=adjustments.service,
        health=health.service,
        aggregation=aggregation.SERVICE,
        cluster_local=origins.is_kubernetes_service,
    ),
    "endpoints": Rules(
        cluster_local=origins.is_kubernetes_service,
        unlisted_parents=lambda key: [key.served_as(SERVICES)],
    ),
    "endpointslices.discovery.k8s.io": Rules(cluster_local=origins.is_kubernetes_service),
    "serviceaccounts": Rules(
        drop_unless_chosen=("secrets",),
        drop_metadata=("openshift.io/internal-registry-pull-secret-ref",),
        adjust=adjustments.service_account,
        shared_list="imagePullSecrets",
        is_standard=origins.is_blank_service_account,
    ),
    "rolebindings.rbac.authorization.k8s.io": Rules(is_standard=origins.is_openshift_binding),
    "namespaces": Rules(
        drop=("spec",),
        drop_metadata=("openshift.io/sa.scc.*", "security.openshift.io/MinimallySufficient*"),
        # Files in the namespace's volumes belong to these IDs, so a copy keeps those that it has.
        retained_fields=tuple(
            f"/metadata/annotations/openshift.io~1sa.scc.{name}"
            for name in ("mcs", "supplemental-groups", "uid-range")
        ),
        holds_data=True,
    ),
    "persistentvolumeclaims": Rules(
        drop=("spec.volumeName",),
        drop_unless_chosen=("spec.storageClassName",),
        drop_metadata=_BINDING_METADATA,
        retained_fields=("/spec/volumeName", "/spec/storageClassName"),
        binding=("/spec/volumeName", "/spec/storageClassName"),
        unlisted_parents=origins.statefulsets_of,
        health=health.pvc,
        has_storage_class=True,
        kept_on_rollback=("/spec/resources",),
        holds_data=True,
    ),
    "persistentvolumes": Rules(
        drop=("spec.claimRef.uid", "spec.claimRef.resourceVersion"),
        drop_metadata=_BINDING_METADATA,
        retained_fields=("/spec/claimRef",),
        binding=("/spec/claimRef",),
        holds_data=True,
    ),
    "pods": Rules(
        drop=("spec.priority", "spec.preemptionPolicy", "spec.ephemeralContainers"),
        drop_unless_chosen=("spec.nodeName", "spec.imagePullSecrets", "spec.overhead"),
        adjust=adjustments.pod,
        runs_once=True,
        pod_spec="spec",
        health=health.pod,
        workload=workloads.POD,
        retained_fields=("/spec/tolerations", "/spec/imagePullSecrets", "/spec/nodeName"),
    ),
    "jobs.batch": Rules(
        adjust=adjustments.job,
        adjust_always=adjustments.job_without_ttl,
        completed_fields=adjustments.job_selector,
        pod_spec=_TEMPLATE,
        has_expired=jobs.has_expired,
        is_running=jobs.is_running,
        runs_once=True,
        health=health.job,
        workload=workloads.JOB,
        aggregation=aggregation.JOB,
    ),
    "cronjobs.batch": Rules(pod_spec=f"spec.jobTemplate.{_TEMPLATE}"),
    "podtemplates": Rules(pod_spec="template.spec"),
    "deployments.apps": Rules(
        pod_spec=_TEMPLATE,
        drop_metadata=_REVISION_METADATA,
        scales=True,
        health=health.deployment,
        workload=workloads.DEPLOYMENT,
        replaces_pods=True,
        aggregation=aggregation.DEPLOYMENT,
    ),
    "replicasets.apps": Rules(
        pod_spec=_TEMPLATE,
        drop_metadata=_REVISION_METADATA,
        scales=True,
        health=health.replicaset,
        workload=workloads.REPLICASET,
    ),
    "replicationcontrollers": Rules(
        pod_spec=_TEMPLATE, scales=True, health=health.replicaset, workload=workloads.REPLICASET
    ),
    "statefulsets.apps": Rules(
        pod_spec=_TEMPLATE,
        keeps_dependants=True,
        scales=True,
        health=health.statefulset,
        workload=workloads.STATEFULSET,
        replaces_pods=True,
        aggregation=aggregation.STATEFULSET,
    ),
    "daemonsets.apps": Rules(
        pod_spec=_TEMPLATE,
        drop_metadata=("deprecated.daemonset.template.generation",),
        health=health.daemonset,
        workload=workloads.DAEMONSET,
        replaces_pods=True,
        aggregation=aggregation.DAEMONSET,
    ),
    "ingresses.networking.k8s.io": Rules(
        health=health.load_balancer, aggregation=aggregation.INGRESS
    ),
    "networkpolicies.networking.k8s.io": Rules(blanks_are_meant=True, pruned_from=Step.VERIFY),
    "resourcequotas": _RESTRICTION,
    "limitranges": _RESTRICTION,
    "validatingadmissionpolicies.admissionregistration.k8s.io": _RESTRICTION,
    "validatingadmissionpolicybindings.admissionregistration.k8s.io": _RESTRICTION,
    "horizontalpodautoscalers.autoscaling": Rules(health=health.hpa, pruned_from=Step.APPLY),
    "poddisruptionbudgets.policy": Rules(health=health.pod_disruption_budget),
    "clusterroles.rbac.authorization.k8s.io": Rules(adjust_always=adjustments.cluster_role),
    "customresourcedefinitions.apiextensions.k8s.io": Rules(
        injected=("spec.conversion.webhook.clientConfig.caBundle",),
        # Helm does not template `crds/`, so operators set their own Service at start-up.
        starting_values=("spec.conversion",),
        holds_data=True,
        health=health.crd,
        kept_on_rollback=("/spec",),
        merged_on_rollback=("/spec/versions",),
        merge_on_rollback=rollbacks.serving_earlier_versions,
    ),
    "apiservices.apiregistration.k8s.io": Rules(
        injected=("spec.caBundle",),
        health=health.api_service,
        comes_last=True,
        pruned_from=Step.APPLY,
    ),
    "mutatingwebhookconfigurations.admissionregistration.k8s.io": _WEBHOOKS,
    "validatingwebhookconfigurations.admissionregistration.k8s.io": _WEBHOOKS,
}


def rules_for(key: Key) -> Rules:
    return RULES.get(key.gvr.type, _NO_RULES)


def reports_health(key: Key) -> bool:
    """Whether the status of such an object can make it anything but Healthy."""
    return bool(rules_for(key).health) or is_custom(key.gvr)


def is_custom(gvr: GVR) -> bool:
    return "." in gvr.group and gvr.group not in _BUILT_IN_GROUPS


def pod_spec_of(key_or_type: Key | str, body: Object) -> Object | None:
    """Returns the body's own Pod spec, not a copy. A type is written as `deployments.apps`."""
    found: object = body
    for field in pod_spec_path(key_or_type).split("."):
        found = found.get(field) if isinstance(found, dict) else None
    return found if isinstance(found, dict) and isinstance(found.get("containers"), list) else None


def pod_spec_path(key_or_type: Key | str) -> str:
    """Returns where a Pod spec would be. Most custom workloads keep it where a Deployment does."""
    name = key_or_type.gvr.type if isinstance(key_or_type, Key) else key_or_type
    return RULES.get(name, _NO_RULES).pod_spec or _TEMPLATE
