"""Decides whether a login is valid, and what it changes in the cluster's Secret. Does no I/O."""

import secrets
from base64 import b64encode
from dataclasses import dataclass, replace

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from kubeferry.apis.settings import Settings
from kubeferry.clusters import credentials
from kubeferry.clusters.agents.record import AgentRecord, Entry
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Object
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.tunnel.login import Credentials, Hello, LoginRefused

#: The tunnel ignores this address, and the certificate is checked against `tls-server-name`.
_SERVER = "https://kubernetes.default.svc"


class UnknownAgent(LoginRefused):
    """It is the same for every cause, so that a stranger cannot tell which clusters exist."""

    def __init__(self) -> None:
        super().__init__(
            "its key is not enrolled, and its join token is used, replaced or unknown; "
            "apply a new manifest from `kubeferry join NAME --agent`"
        )


@dataclass(frozen=True)
class VerifiedAgent:
    record: AgentRecord
    public_key: str
    #: Whether it has the unused join token. If not, it has the enrolled key.
    is_enrolling: bool

    @property
    def needs_credentials(self) -> bool:
        is_due = credentials.is_renewal_due(self.record.secret)
        return self.is_enrolling or is_due or bool(self.record[Entry.NEEDS_TOKEN])

    def entries_for(self, given: Credentials, settings: Settings) -> dict[str, str | None]:
        """Only a join token can change the cluster's ID, its CA or its server's name."""
        record, user = self.record, {"token": given.token}
        entries: dict[str, str | None] = {Entry.NEEDS_TOKEN: None}
        if self.is_enrolling:
            kubeconfig = Kubeconfig(_cluster_of(given), user)
            entries |= {
                Entry.JOIN_TOKEN_HASH: None,
                Entry.JOIN_TOKEN_EXPIRES: None,
                Entry.AGENT_KEY: self.public_key,
                Entry.CLUSTER_ID: given.cluster_id,
                Entry.GATEWAY_PASSWORD: secrets.token_urlsafe(32),
            }
        elif given.cluster_id == record[Entry.CLUSTER_ID]:
            stored = credentials.stored_kubeconfig(record.secret, "kubeconfig", settings)
            kubeconfig = replace(stored, user=user)
        else:
            raise LoginRefused(
                f"it is not in the cluster that was joined as {record.name}; if that is meant, "
                f"apply a new manifest from `kubeferry join {record.name} --agent`"
            )
        return entries | {"kubeconfig": credentials.as_text(kubeconfig)}


def verify(record: AgentRecord, hello: Hello, nonce: str) -> VerifiedAgent:
    """Checks at most two signatures, however many keys the agent offers."""
    invited = next((it for it in hello.keys if record.awaits(it.join_token)), None)
    enrolled = next((it for it in hello.keys if it.public_key == record[Entry.AGENT_KEY]), None)
    if invited and not record.has_join_token_expired and invited.is_valid(record.name, nonce):
        return VerifiedAgent(record, invited.public_key, is_enrolling=True)
    if enrolled and enrolled.is_valid(record.name, nonce):
        return VerifiedAgent(record, enrolled.public_key, is_enrolling=False)
    if invited and record.has_join_token_expired:
        raise LoginRefused(
            f"its join token expired at {record[Entry.JOIN_TOKEN_EXPIRES]}; "
            f"apply a new manifest from `kubeferry join {record.name} --agent`"
        )
    raise UnknownAgent


def _cluster_of(given: Credentials) -> Object:
    cluster = {"server": _SERVER, "tls-server-name": given.server_name}
    if not given.ca:
        return cluster
    try:
        certificates = x509.load_pem_x509_certificates(given.ca.encode())
    except ValueError:
        raise BadInput("its cluster's CA is not in PEM format") from None
    bundle = b"".join(each.public_bytes(Encoding.PEM) for each in certificates)
    return cluster | {"certificate-authority-data": b64encode(bundle).decode()}
