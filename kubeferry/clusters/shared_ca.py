"""Finds the callers of the kubelet API that share a client CA, and so can pass for each other.

A tenant's admins can edit the CA that their cluster publishes, either to hide that it is shared or
to lock another cluster out. So what counts against others is the CA that a tenant published first,
which is recorded on its Tenant, out of their reach.
"""

import re
from collections.abc import Callable, Iterable
from hashlib import sha256

from kubeferry.apis import marks
from kubeferry.apis.policy import Policy
from kubeferry.clusters.kubelet import client_ca
from kubeferry.core.keys import HUB
from kubeferry.kube.client import Client

#: On a Tenant: the digests of its client CAs, with commas between them.
CLIENT_CA = f"{marks.DOMAIN}/client-ca"


def record_client_ca(hub: Client, tenants: Iterable[Policy], cluster: str, bundle: str) -> None:
    """Does nothing if the cluster's Tenant has a record already."""
    for tenant in tenants:
        if _cluster(tenant) == cluster and not _recorded(tenant) and (found := _digests(bundle)):
            annotations = {CLIENT_CA: ",".join(sorted(found))}
            hub.patch(tenant.key, {"metadata": {"annotations": annotations}})


def sharing_client_ca(
    client_of: Callable[[str], Client], tenants: Iterable[Policy], caller: str
) -> list[str]:
    """Returns the other clusters whose API servers would be taken for the caller's."""
    known = [(_cluster(each), _recorded(each)) for each in tenants]
    if caller != HUB:
        known.append((HUB, _digests(client_ca(client_of(HUB)))))
    own = _digests(client_ca(client_of(caller)))
    return sorted({name for name, theirs in known if name != caller and own & theirs})


def _cluster(tenant: Policy) -> str:
    return str(tenant.obj["spec"]["cluster"])


def _recorded(tenant: Policy) -> set[str]:
    return set(marks.annotations(tenant.obj).get(CLIENT_CA, "").split(",")) - {""}


def _digests(bundle: str) -> set[str]:
    bodies = re.findall("-----BEGIN CERTIFICATE-----([^-]+)", bundle)
    return {sha256("".join(each.split()).encode()).hexdigest()[:32] for each in bodies}
