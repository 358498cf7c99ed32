"""The part of `kubeferry check` that says why `kubectl logs` fails on a virtual Node."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from kubeferry.apis import marks
from kubeferry.apis.kubelet import KUBELET_CONFIG, KUBELET_CONFIG_SCOPE, KubeletConfig
from kubeferry.apis.policy import Policy
from kubeferry.apis.selectors import LabelSelector, Scope
from kubeferry.clusters.kubelet import (
    ISSUED_FOR,
    certificate_secret,
    client_ca,
    signing_request_key,
)
from kubeferry.clusters.permissions import lacking, rights
from kubeferry.clusters.shared_ca import CLIENT_CA, sharing_client_ca
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import GVR, HUB, NODES, PODS, Key, Object
from kubeferry.core.words import some
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kube.client import Client
from kubeferry.kube.errors import KubeError, Unreachable
from kubeferry.kube.log import LogOptions
from kubeferry.modes.tenants.types import TENANT

_SUBRESOURCES = [GVR("", "v1", f"pods/{name}") for name in ("exec", "attach", "portforward")]
_RIGHTS_ON_PODS = rights(_SUBRESOURCES, ["get", "create"]) | rights(
    [GVR("", "v1", "pods/log")], ["get"]
)
_RIGHT_TO_REVIEW = rights([GVR("authorization.k8s.io", "v1", "subjectaccessreviews")], ["create"])

#: By a pattern of the error that the API server returns for a log.
_ADVICE = {
    "remote error: tls": "its --kubelet-client-certificate must be signed by its --client-ca-file",
    "no preferred addresses": "its --kubelet-preferred-address-types must include Hostname",
    "dial|proxy error|EOF|reset|timeout": (
        "`serve` must be running, and that API server must be able to reach this address and port"
    ),
}


class KubeletCheck:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        #: By the name of each cluster that gets virtual Nodes: the clusters that run their Pods.
        self.callers: dict[str, set[str]] = defaultdict(set)
        for syncer in snapshot.syncers.values():
            footprint = syncer.declared.footprint
            if KUBELET_CONFIG_SCOPE in syncer.declared.secondary_watches:
                runners = {name for name in footprint.clusters if footprint.has(name, PODS)}
                for name in footprint.clusters:
                    if footprint.has(name, NODES):
                        self.callers[name] |= runners

    @cached_property
    def config(self) -> KubeletConfig:
        return KubeletConfig.of(self._snapshot.clients.hub.get(KUBELET_CONFIG))

    def cluster(self, name: str) -> str:
        """Returns a message if all is well, and raises KubeferryError if not."""
        if name not in self.config.ports:
            raise KubeferryError("it has no port; start `serve`, or widen its --kubelet-ports")
        where = f"{self.config.address}, port {self.config.ports[name]}"
        client = self._snapshot.clients.of(name)
        self._check_client_ca(name)
        self._check_rights(name)
        self._check_renewal(name, client)
        if (pod := next(self._running_pods(name, client), None)) is None:
            return f"it is offered at {where}, but no Pod runs yet to try it on"
        key = Key.of(name, PODS, pod)
        try:
            list(client.log(key, LogOptions(pod["spec"]["containers"][0]["name"], tail=0)))
        except Unreachable:
            raise
        except KubeError as error:
            raise KubeferryError(self._explain(name, str(error), client)) from None
        return f"its API server gets the log of Pod {key.path} from {where}"

    def _check_client_ca(self, name: str) -> None:
        if not client_ca(self._snapshot.clients.of(name)):
            raise KubeferryError(
                "it publishes no client CA to verify its API server with; "
                "give that a --client-ca-file and a --kubelet-client-certificate"
            )
        if sharing := sharing_client_ca(self._snapshot.clients.of, self._tenants, name):
            raise KubeferryError(
                f"it has the same client CA as {some(sharing)}, so `serve` refuses its calls; give "
                "every control plane a CA of its own, and then run "
                f"`kubectl annotate tenant NAME {CLIENT_CA}-` for each tenant that got a new one"
            )

    @cached_property
    def _tenants(self) -> list[Policy]:
        stored = self._snapshot.clients.hub.list(Scope(HUB, TENANT.gvr), metadata_only=False)
        return [Policy(TENANT, each) for each in stored]

    def _check_rights(self, name: str) -> None:
        needs = {name: _RIGHT_TO_REVIEW} | dict.fromkeys(self.callers[name], _RIGHTS_ON_PODS)
        # On the hub this command has its user's rights, which say nothing about those of `serve`.
        needs.pop(HUB, None)
        for cluster, needed in sorted(needs.items()):
            if missing := lacking(self._snapshot.clients.of(cluster), needed):
                what = some(f"{right.verb} {right.gvr.resource}" for right in missing)
                raise KubeferryError(f"kubeferry may not {what} on {cluster}; grant that there")

    def _check_renewal(self, name: str, client: Client) -> None:
        secret = self._snapshot.clients.hub.get(certificate_secret(name))
        if secret and marks.annotations(secret).get(ISSUED_FOR):
            request = client.get(signing_request_key(name, self._snapshot.hub.id))
            if request and not request["status"].get("certificate"):
                raise KubeferryError(f"it needs a new certificate; {self._next_step(name, client)}")

    def _running_pods(self, name: str, client: Client) -> Iterator[Object]:
        labels = {marks.VIRTUAL_NODE: "true", marks.HUB_LABEL: self._snapshot.hub.id}
        ours = Scope(name, NODES, selector=LabelSelector(match_labels=labels))
        for node in client.list(ours, metadata_only=False):
            node_name = node["metadata"]["name"]
            if not self.config.node_status(name).items() <= node["status"].items():
                raise KubeferryError(
                    f"Node {node_name} does not have the kubelet API's address yet; "
                    "see `kubeferry status`"
                )
            running = Scope(name, PODS, fields=f"spec.nodeName={node_name},status.phase=Running")
            yield from client.list(running, metadata_only=False)

    def _explain(self, name: str, error: str, client: Client) -> str:
        if "x509:" in error:
            return f"its API server does not trust the certificate; {self._next_step(name, client)}"
        advice = (text for pattern, text in _ADVICE.items() if re.search(pattern, error))
        return f"its API server cannot get a log: {error}; {next(advice, 'see the log of `serve`')}"

    def _next_step(self, name: str, client: Client) -> str:
        """Says how to get the certificate that `serve` requests once a call has failed for it."""
        key = signing_request_key(name, self._snapshot.hub.id)
        status = (client.get(key) or {}).get("status") or {}
        if not status.get("conditions"):
            return f"run `kubectl certificate approve {key.name}` there"
        return (
            f"see `kubectl describe csr {key.name}` there, or store a certificate "
            f"in Secret {certificate_secret(name).path} on the hub"
        )
