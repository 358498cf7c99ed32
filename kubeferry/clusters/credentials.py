"""The Secret on the hub that stores a cluster's kubeconfig, and the renewal of its token."""

import base64
import json
import math
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import yaml

from kubeferry.apis import marks
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.settings import Settings
from kubeferry.clusters import gateways
from kubeferry.clusters.identity import service_account
from kubeferry.clusters.peering import levels
from kubeferry.core import times
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Key, Object
from kubeferry.kube.client import Client, unchanged
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.kube.tunnel import Tunnel

#: The kubeconfig context that `join` used. A Secret without this annotation belongs to the user,
#: and kubeferry never changes or deletes it.
JOINED_FROM = f"{marks.DOMAIN}/joined-from"
#: The kubeconfig file that contains that context, if it is not the hub's file.
JOINED_WITH = f"{marks.DOMAIN}/joined-with-kubeconfig"
#: When to renew the token. Set only if the token is for a ServiceAccount that `join` made.
RENEW_AFTER = f"{marks.DOMAIN}/renew-after"
#: A Secret with this entry is of a cluster that is reached through its agent.
GATEWAY_PASSWORD = "gateway-password"


class BadCredentials(BadInput):
    reason = "BadCredentials"


def stored_kubeconfig(secret: Object, entry: str, settings: Settings) -> Kubeconfig:
    origin = f"Secret {secret['metadata']['namespace']}/{secret['metadata']['name']}"
    if entry not in (secret.get("data") or {}):
        if marks.AGENT_CREDENTIALS_LABEL in marks.labels(secret):
            raise BadCredentials(f"the agent of {secret['metadata']['name']} has not joined yet")
        raise BadCredentials(f"{origin} has no entry {entry!r}")
    content = base64.b64decode(secret["data"][entry])
    try:
        kubeconfig = Kubeconfig.from_stored(content, origin, settings.exec_commands)
    except BadInput as error:
        raise BadCredentials(str(error)) from None
    if password := base64.b64decode(secret["data"].get(GATEWAY_PASSWORD, "")):
        tunnel = Tunnel(gateways.current(settings), password.decode(errors="replace"))
        return replace(kubeconfig, tunnel=tunnel)
    return kubeconfig


def read_secret(hub: Client, cluster: Cluster) -> Object:
    secret = hub.get(cluster.secret_key)
    if secret is None:
        raise BadCredentials(f"Secret {cluster.secret_key.path} does not exist")
    return secret


def as_text(kubeconfig: Kubeconfig) -> str:
    return yaml.safe_dump(kubeconfig.document())


def encoded(kubeconfig: Kubeconfig) -> str:
    return base64.b64encode(as_text(kubeconfig).encode()).decode()


def issue_token(member: Client, account: Key, settings: Settings) -> tuple[Object, str]:
    """Returns a kubeconfig user with a new token, and the time at which to renew the token."""
    grant = member.request_token(account, settings.token_seconds)
    # The server may grant a shorter lifetime than was asked for.
    lifetime = datetime.fromisoformat(grant["expirationTimestamp"]) - datetime.now(UTC)
    return {"token": grant["token"]}, renewal_time(lifetime.total_seconds())


def renewal_time(lifetime_seconds: float) -> str:
    """A token is renewed after a third of its lifetime, so that the rest can outlast an outage."""
    due = datetime.now(UTC) + timedelta(seconds=lifetime_seconds / 3)
    return due.isoformat(timespec="seconds")


def account_uid(kubeconfig: Kubeconfig) -> str:
    """Returns the ServiceAccount UID that the token claims, unverified, or "" if it has none."""
    return str(_claims(kubeconfig).get("serviceaccount", {}).get("uid", ""))


def is_token_of(kubeconfig: Kubeconfig, account: Key) -> bool:
    """Returns whether the token claims to be for a ServiceAccount of this name, unverified."""
    claims = _claims(kubeconfig)
    claimed = claims.get("namespace"), claims.get("serviceaccount", {}).get("name")
    return claimed == (account.namespace, account.name)


def _claims(kubeconfig: Kubeconfig) -> Object:
    try:
        payload = base64.urlsafe_b64decode(kubeconfig.user["token"].split(".")[1] + "==")
        return dict(json.loads(payload)["kubernetes.io"])
    except (LookupError, ValueError):
        return {}


def seconds_until_renewal(secret: Object) -> float:
    """Returns infinity if kubeferry does not renew the token, and 0 if the time is invalid."""
    annotations = marks.annotations(secret)
    if not {JOINED_FROM, RENEW_AFTER} <= annotations.keys():
        return math.inf
    return max(0, -(times.seconds_since(annotations[RENEW_AFTER]) or 0))


def is_renewal_due(secret: Object) -> bool:
    return not seconds_until_renewal(secret)


def renew(
    hub: Client, member: Client, cluster: Cluster, secret: Object, hub_id: str, settings: Settings
) -> None:
    account = service_account(cluster.name, hub_id)
    if cluster.is_peer:
        account = replace(account, namespace=member.kubeconfig.namespace, name=levels.ACCOUNT)
    user, renew_after = issue_token(member, account, settings)
    replace_kubeconfig(hub, cluster, secret, replace(member.kubeconfig, user=user), renew_after)


def replace_kubeconfig(
    hub: Client, cluster: Cluster, secret: Object, kubeconfig: Kubeconfig, renew_after: str
) -> None:
    change = {
        "metadata": {**unchanged(secret), "annotations": {RENEW_AFTER: renew_after}},
        "data": {cluster.spec.secret_ref.key: encoded(kubeconfig)},
    }
    hub.patch(cluster.secret_key, change)
