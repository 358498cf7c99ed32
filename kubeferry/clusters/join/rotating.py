"""Gives a member or a tenant a new token, and revokes all earlier tokens. Safe to repeat."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from kubeferry.apis import marks
from kubeferry.clusters import credentials
from kubeferry.clusters.hub import read_hub
from kubeferry.clusters.identity import ensure_identity, service_account
from kubeferry.clusters.join.registration import Registration
from kubeferry.clusters.join.unjoining import Wait
from kubeferry.clusters.revocation import Account
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import Key, Object
from kubeferry.kube.kubeconfig import Kubeconfig


def rotate(registration: Registration, kubeconfig: Kubeconfig | None, wait: Wait) -> None:
    """`kubeconfig` has the user's own credentials. Unset: the context that `join` used."""
    name, hub_id = registration.name, read_hub(registration.hub).id
    key = service_account(name, hub_id)
    earlier = issued_token(registration, key)
    admin = registration.connect_as_user(kubeconfig)
    if admin is None:
        raise BadInput(
            f"the context that `join` used does not reach {name} from here; "
            "name one with admin rights there in --member-context"
        )
    account = Account(admin, key, partial(ensure_identity, admin, hub_id))
    account.prepare(earlier)
    with repeatable():
        # Recreate the ServiceAccount at once, so that syncing does not pause. Waiting would not
        # stop an attacker, because a stolen token can create ServiceAccounts too.
        account.delete()
        account.ensure()
        new = registration.replace_token(admin, key)
        wait(account.still_accepts_earlier)
        wait(partial(account.does_not_accept, new))


def issued_token(registration: Registration, account: Key) -> Object:
    """Returns the stored kubeconfig's user. Raises unless `join` issued that for `account`."""
    name, cluster, where = registration.name, registration.cluster, registration.hub.name
    if cluster is None:
        raise BadInput(f"there is no RemoteCluster {name!r}; see `kubeferry status`")
    if marks.is_terminating(cluster.obj):
        raise BadInput(f"{name} is being unjoined on {where}; finish with `kubeferry unjoin`")
    secret = f"Secret {cluster.secret_key.path} on {where}"
    if registration.secret is None:
        raise BadInput(f"{secret} does not exist; run `kubeferry join` again, and then `rotate`")
    stored = registration.stored_kubeconfig()
    if not (registration.secret_is_ours and credentials.is_token_of(stored, account)):
        raise BadInput(
            f"kubeferry did not issue the credentials in {secret}, so it cannot revoke them; "
            "put new ones in that Secret, and revoke the old ones where they were issued"
        )
    return stored.user


@contextmanager
def repeatable() -> Iterator[None]:
    """Tells the user what to do after an error that leaves a rotation half done."""
    try:
        yield
    except KubeferryError as error:
        raise KubeferryError(
            f"{error}; the rotation is not finished, so run this command again"
        ) from None
