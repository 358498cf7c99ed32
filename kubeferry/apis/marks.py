"""The ownership labels and annotations on copies, and the annotations that carry requests."""

from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Key, Object

DOMAIN = "kubeferry.dev"
FIELD_MANAGER = "kubeferry"
FINALIZER = f"{DOMAIN}/withdraw-copies"
#: Keeps a RemoteCluster, and so its agent's connection, until `unjoin` has removed the agent.
AGENT_FINALIZER = f"{DOMAIN}/remove-agent"

HUB_LABEL = f"{DOMAIN}/hub"
SOURCE = f"{DOMAIN}/source"
POLICY = f"{DOMAIN}/policy"
ORPHANED_FROM = f"{DOMAIN}/orphaned-from"
ADOPTED_FROM = f"{DOMAIN}/adopted-from"
SOURCE_UID = f"{DOMAIN}/source-uid"
TENANT_LABEL = f"{DOMAIN}/tenant"
UNWANTED_SINCE = f"{DOMAIN}/unwanted-since"
SOURCE_ITEMS = f"{DOMAIN}/source-items"
TARGET_NAMESPACE = f"{DOMAIN}/target-namespace"
ALL = frozenset(
    {
        HUB_LABEL,
        TENANT_LABEL,
        SOURCE,
        SOURCE_UID,
        SOURCE_ITEMS,
        TARGET_NAMESPACE,
        POLICY,
        ORPHANED_FROM,
        ADOPTED_FROM,
        UNWANTED_SINCE,
    }
)

#: The annotation with kubeferry's status, on a policy whose schema has no fields for it.
STATUS = f"{DOMAIN}/status"
#: On a policy: changing the value triggers a resync of its sources.
REQUEST = f"{DOMAIN}/request"
#: On a policy: `STAGE@REVISION` approves that stage of its rollout.
APPROVE = f"{DOMAIN}/approve"
#: On a policy: `retry` or `undo REVISION`, followed by a nonce so that a request can be repeated.
ROLLOUT_REQUEST = f"{DOMAIN}/rollout-request"
#: On a policy: changing the value confirms the deletions that are currently held.
PRUNE_REQUEST = f"{DOMAIN}/prune-request"
#: On a ConfigMap or Secret of manifests: a digest of the content whose removals are confirmed.
PRUNE_CONFIRMED = f"{DOMAIN}/prune-confirmed"
#: On a hook's Job or Pod: the run of hooks that created it, and the attempt.
HOOK_RUN = f"{DOMAIN}/hook-run"
#: On a hook's Job or Pod: the release that it ran for, and the number of that run of hooks.
HOOK_RELEASE = f"{DOMAIN}/hook-release"
#: On a source: the number of the wave in which it is applied.
WAVE = f"{DOMAIN}/wave"
#: On the objects that run an agent.
AGENT_LABEL = f"{DOMAIN}/agent"
#: On the hub's Secret for such a cluster. It differs, as users delete agents by the label above.
AGENT_CREDENTIALS_LABEL = f"{DOMAIN}/agent-credentials"
#: The label, and the taint, of a Node that has no kubelet.
VIRTUAL_NODE = f"{DOMAIN}/virtual-node"
#: On a Pod: kubectl's name for its main container.
DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"


def labels(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def is_terminating(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def with_ownership(body: Object, hub_id: str, source_id: str, policy: str) -> Object:
    """Returns the body with the ownership label and annotations for its hub, source and policy."""
    metadata = body["metadata"] | {
        "labels": labels(body) | {HUB_LABEL: hub_id},
        "annotations": annotations(body) | {SOURCE: source_id, POLICY: policy},
    }
    return body | {"metadata": metadata}


def with_source_uid(body: Object, source: Object) -> Object:
    """Returns the body annotated with the source's UID, so a recreated source can be detected."""
    recorded = annotations(body) | {SOURCE_UID: source["metadata"]["uid"]}
    return body | {"metadata": body["metadata"] | {"annotations": recorded}}


def is_copy(obj: Object, hub_id: str) -> bool:
    return labels(obj).get(HUB_LABEL) == hub_id


def is_copy_of(obj: Object, hub_id: str, source_id: str) -> bool:
    return is_copy(obj, hub_id) and annotations(obj).get(SOURCE) == source_id


def source_uid(obj: Object) -> str:
    return annotations(obj).get(SOURCE_UID, "")


def source_key(obj: Object, version: str) -> Key | None:
    """Returns the key in a copy's source annotation, or None if that is missing or invalid.

    The annotation has no API version, so the caller supplies one.
    """
    try:
        return Key.from_id(annotations(obj).get(SOURCE, ""), version)
    except BadInput:
        return None
