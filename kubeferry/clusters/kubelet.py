"""The objects from which the kubelet API gets its client CAs and serving certificates."""

from kubeferry.apis import marks
from kubeferry.clusters.identity import service_account
from kubeferry.core.keys import CONFIGMAPS, GVR, HUB, SECRETS, SYSTEM_NAMESPACE, Key
from kubeferry.kube.client import Client

#: On a certificate's Secret: the address that it names. Only such a Secret is kubeferry's to renew.
ISSUED_FOR = f"{marks.DOMAIN}/issued-for"

_SIGNING_REQUESTS = GVR("certificates.k8s.io", "v1", "certificatesigningrequests")


def client_ca(client: Client) -> str:
    """Returns the CAs of the API server's --client-ca-file, in PEM, or "" if it has none."""
    key = Key(client.name, CONFIGMAPS, "kube-system", "extension-apiserver-authentication")
    return str(((client.get(key) or {}).get("data") or {}).get("client-ca-file", ""))


def certificate_secret(cluster: str) -> Key:
    return Key(HUB, SECRETS, SYSTEM_NAMESPACE, f"kubeferry-kubelet-{cluster}")


def signing_request_key(cluster: str, hub_id: str) -> Key:
    return Key(cluster, _SIGNING_REQUESTS, "", f"{service_account(cluster, hub_id).name}-kubelet")
