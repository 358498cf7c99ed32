"""The agent's two Secrets in its own cluster.

The join Secret is part of the manifest, and the agent only reads it. The key Secret is not, so
that applying the manifest again undoes neither an enrolment nor a rotation.
"""

from base64 import b64decode
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from marshmallow import fields

from kubeferry.apis.model import Model, declare, text
from kubeferry.core.addresses import is_safe_for_credentials
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import DNS_NAME, Key, Object
from kubeferry.core.secret_data import entries_of

#: The entry of the key Secret in which `rotate` leaves a new join token.
ROTATION_TOKEN = "join-token"


@dataclass(frozen=True, kw_only=True)
class JoinSecret(Model):
    cluster: str = declare(text(DNS_NAME, "a cluster's name"), "Its name on the hub.")
    url: str = declare(fields.String(), "Where the agent reaches `serve`.")
    ca: str = declare(fields.String(), "The CA of `serve`, in PEM. Empty: the system's.", "")
    hub_key: str = declare(fields.String(), "The public key that logins are encrypted to.")
    join_token: str = declare(fields.String(), "Enrols one key, and expires.")
    service_account: str = declare(text(DNS_NAME, "a name"), "The hub's identity in the cluster.")

    @classmethod
    def of(cls, secret: Object) -> Self:
        origin = f"Secret {secret['metadata']['namespace']}/{secret['metadata']['name']}"
        try:
            loaded = cls.load(entries_of(secret))
        except BadInput as error:
            raise BadInput(f"{origin} is invalid: {error}") from None
        if not is_safe_for_credentials(loaded.url):
            raise BadInput(f"the url in {origin} must be https://, or http:// on loopback")
        with suppress(ValueError):
            if len(b64decode(loaded.hub_key)) == 32:
                return loaded
        raise BadInput(f"the hubKey in {origin} is damaged; apply the manifest again")


def key_secret(join_secret: Key) -> Key:
    return replace(join_secret, name=f"{join_secret.name}-keys")
