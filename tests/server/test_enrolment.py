"""Which proofs let an agent in, and what it may supply."""

from dataclasses import replace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from kubeferry.apis.settings import Settings
from kubeferry.clusters.agents.record import AgentRecord, Entry, new_join_token
from kubeferry.core.errors import BadInput
from kubeferry.server.gateway.enrolment import UnknownAgent, VerifiedAgent, verify
from kubeferry.tunnel.login import Credentials, Hello, prove, public_key
from tests.support import objects

ENROLLED, OTHER = Ed25519PrivateKey.generate(), Ed25519PrivateKey.generate()
TOKEN, PENDING = new_join_token("2999-01-01T00:00:00Z")
CREDENTIALS = {"clusterId": "id", "serverName": "10.0.0.1", "token": "a.b.c", "tokenSeconds": 600}


def record(entries):
    entries = entries | {Entry.AGENT_KEY: public_key(ENROLLED)}
    return AgentRecord(objects.secret("kubeferry-system", "edge", entries))


def verified(entries, *proofs):
    hello = Hello(protocol=1, version="1", keys=proofs, session="s")
    return verify(record(entries), hello, "nonce")


def test_an_unused_token_comes_before_the_enrolled_key():
    proofs = prove(ENROLLED, "edge", "nonce"), prove(OTHER, "edge", "nonce", TOKEN)
    assert verified(PENDING, *proofs).public_key == public_key(OTHER)
    assert verified({}, *proofs).public_key == public_key(ENROLLED)


@pytest.mark.parametrize("entries", [{}, PENDING], ids=["no token", "an unused token"])
@pytest.mark.parametrize(
    "proof",
    [
        prove(OTHER, "edge", "nonce"),
        prove(OTHER, "edge", "nonce", "another-token"),
        prove(OTHER, "edge", "an earlier nonce", TOKEN),
        prove(ENROLLED, "edge", "an earlier nonce"),
        prove(ENROLLED, "another-cluster", "nonce"),
        replace(prove(OTHER, "edge", "nonce"), public_key=public_key(ENROLLED)),
        replace(prove(OTHER, "edge", "nonce", TOKEN), public_key="x"),
    ],
)
def test_any_other_proof_is_refused(entries, proof):
    with pytest.raises(UnknownAgent):
        verified(entries, proof)


@pytest.mark.parametrize(
    "change",
    [
        {"token": "a.b.c\n"},
        {"token": {"exec": "x"}},
        {"token": "x" * 20_000},
        {"serverName": "host/path"},
        {"clusterId": "\x1b[2J"},
        {"tokenSeconds": 0},
        {"ca": "not a certificate"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_an_agent_supplies_only_bounded_text(change):
    agent = VerifiedAgent(record(PENDING), public_key(OTHER), is_enrolling=True)
    assert agent.entries_for(Credentials.load(CREDENTIALS), Settings())
    with pytest.raises(BadInput):
        agent.entries_for(Credentials.load(CREDENTIALS | change), Settings())
