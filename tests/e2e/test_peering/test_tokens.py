"""How peers renew, rotate and revoke their tokens."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest

from kubeferry.core.keys import SERVICE_ACCOUNTS, Key
from kubeferry.kube.client import Client
from kubeferry.kube.errors import NotFound, Unauthorized
from tests.support.objects import (
    configmap,
    namespace,
    secret,
)
from tests.support.peers import send
from tests.support.tokens import is_accepted
from tests.support.waiting import eventually


def handover_key(side):
    return side.hub.get(secret("kubeferry-system", side.peer))["data"].get("handover-key")


def renew_until_refused(kubeconfig):
    """Returns the last token that this one obtains, as a kubeconfig."""
    client, obtained = Client(kubeconfig, "host"), [kubeconfig]
    account = Key("host", SERVICE_ACCOUNTS, kubeconfig.namespace, "kubeferry-peer")

    def renew():
        with suppress(NotFound):
            token = client.request_token(account, 600)["token"]
            obtained.append(replace(kubeconfig, user={"token": token}))

    with pytest.raises(Unauthorized):
        eventually(renew)
    return obtained[-1]


def test_a_deleted_namespace_is_made_again_and_the_peer_gets_a_new_token(sides):
    here, there = sides
    _, copy = send(there, here, "theirs")
    before = there.ferry.stored(there.peer).user["token"]
    here.hub.delete(namespace(here.namespace))
    here.hub.awaits(copy, lambda live: live["metadata"]["uid"] != copy["metadata"]["uid"], 60)
    token = eventually(lambda: {there.ferry.stored(there.peer).user["token"]} - {before}).pop()
    for side in sides:
        side.enters("Bidirectional")
    mailbox = there.hub.get(configmap(there.namespace, "kubeferry-handover"))
    assert token.partition(".")[0] not in mailbox["data"]["token"]


def test_a_peers_token_renews_itself(sides):
    here, there = sides
    before = there.ferry.stored(there.peer)
    due = {"metadata": {"annotations": {"kubeferry.dev/renew-after": "2020-01-01T00:00:00Z"}}}
    there.hub.patch(secret("kubeferry-system", there.peer), due)
    eventually(lambda: there.ferry.stored(there.peer).user != before.user)
    assert there.ferry.stored(there.peer).namespace == here.namespace
    send(there, here, "after")


def test_rotate_replaces_both_tokens_and_the_key_even_after_being_cut_short(sides):
    here, there = sides
    _, copy = send(here, there, "before")
    earlier, key = [side.ferry.stored(side.peer) for side in sides], handover_key(here)
    assert "again" in here.ferry.cli("rotate", here.peer, "--timeout=0", expect=1).stderr
    assert [handover_key(side) for side in sides] == [None, None]

    here.ferry.cli("rotate", here.peer)
    assert not any(map(is_accepted, earlier))
    assert all(is_accepted(side.ferry.stored(side.peer)) for side in sides)
    assert handover_key(here) == handover_key(there) not in (None, key)
    send(here, there, "ours")
    send(there, here, "theirs")
    assert there.hub.get(copy) == copy


def test_one_hub_alone_can_revoke_a_token_that_keeps_renewing_itself(sides):
    here, there = sides
    assert "--this-hub-only" in there.ferry.cli("rotate", there.peer, expect=1).stderr
    leaked, kept = here.ferry.stored(here.peer), there.ferry.stored(there.peer)
    with ThreadPoolExecutor() as pool:
        renewed = pool.submit(renew_until_refused, leaked)
        assert "stay valid" in there.ferry.cli("rotate", there.peer, "--this-hub-only").stderr
    assert renewed.result() != leaked
    assert not any(map(is_accepted, (leaked, renewed.result())))
    assert there.ferry.stored(there.peer) == kept
    send(here, there, "after")
