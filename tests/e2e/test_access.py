"""Every endpoint, with every role and with none, inside and outside the namespace."""

import base64
import json

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from kubeferry.tunnel.http_connect import Credentials
from tests.support import objects
from tests.support.objects import CONFIGMAPS, configmap, propagation
from tests.support.rollouts import reaches
from tests.support.waiting import eventually

ROLES = ("view", "release", "approve", "edit")
GATED = {"stages": [{"name": "canary", "clusters": ["eu"]}, {"name": "prod", "approval": True}]}
PASSWORD = "hunter2-of-the-team"
#: The name of the team's policy and of its ConfigMap. No outsider's reply may have it, unless the
#: request did.
APP = "confidential"

ANYONE_LOGGED_IN = None
VIEWERS = set(ROLES)
RELEASERS = {"release", "edit"}
APPROVERS = {"approve", "edit"}
EDITORS = {"edit"}
ONLY_ADMINS = set()
PUBLIC = {"GET /session", "POST /session", "DELETE /session"}


def endpoints(ns):
    """Each has its input, the roles that it serves in `ns`, and the status that those get.

    Most actions name a revision that is not the latest, so that they change nothing.
    """
    policy = {"policy": f"Propagation/{ns}/{APP}"}
    stale = policy | {"revision": 99}
    source = {"type": "configmap", "namespace": ns, "name": APP}
    packed = base64.b64encode(json.dumps(configmap(ns)).encode()).decode()
    edited = propagation(ns, CONFIGMAPS, name=APP)
    return {
        "GET /fleet": ({}, ANYONE_LOGGED_IN, 200),
        "GET /policies": ({}, ANYONE_LOGGED_IN, 200),
        "GET /clusters": ({}, ANYONE_LOGGED_IN, 200),
        "GET /status": ({}, ANYONE_LOGGED_IN, 200),
        "GET /policy": (policy, VIEWERS, 200),
        "GET /policy/pending-diff": (policy | {"revision": 1}, VIEWERS, 200),
        "GET /cluster": ({"name": "eu"}, VIEWERS, 200),
        "GET /failure": (policy | {"cluster": "eu"}, VIEWERS, 200),
        "GET /objects": ({"type": "secrets", "namespace": ns}, VIEWERS, 200),
        "GET /logs": ({"namespace": ns, "name": "web"}, VIEWERS, 200),
        "GET /trace": (source, VIEWERS, 200),
        "POST /diff": ({"namespace": ns}, VIEWERS, 200),
        "POST /render": ({"namespace": ns, "cluster": "eu", "objects": [edited]}, EDITORS, 200),
        "POST /pack": ({"namespace": ns, "name": "app", "manifests": packed}, RELEASERS, 200),
        "POST /policy/refresh": (policy, RELEASERS, 200),
        "POST /policy/approve": (stale | {"stage": "prod"}, APPROVERS, 409),
        "POST /policy/retry": (stale, APPROVERS, 409),
        "POST /policy/undo": (stale, APPROVERS, 409),
        "POST /policy/prune": (policy | {"digest": "earlier"}, APPROVERS, 409),
        "POST /policy/suspend": (stale, EDITORS, 409),
        "POST /policy/resume": (stale, EDITORS, 409),
        "POST /cluster/cordon": ({"name": "us"}, ONLY_ADMINS, 200),
        "POST /cluster/drain": ({"name": "us"}, ONLY_ADMINS, 200),
        "POST /cluster/uncordon": ({"name": "us"}, ONLY_ADMINS, 200),
    }


def call(client, endpoint, given):
    method, path = endpoint.split()
    return client.request(method, path, **{"params" if method == "GET" else "json": given})


def test_the_table_has_every_endpoint(served):
    described = served.api().get("/openapi.json").json()["paths"]
    assert PUBLIC | endpoints("shop").keys() == {
        f"{method.upper()} {path.removeprefix('/api/v1')}"
        for path, methods in described.items()
        for method in methods
    }


def test_each_endpoint_serves_only_its_roles_in_their_namespace(ferry, served, hub, ns):
    other = hub.create(objects.namespace(f"{ns}-other"))["metadata"]["name"]
    ferry.place(propagation(other, CONFIGMAPS, clusters=["us"]), configmap(other))
    secret = objects.secret(ns, "db", {"password": PASSWORD})
    policy = propagation(ns, CONFIGMAPS, objects.named(secret), name=APP, rollout=GATED)
    for each in (configmap(ns, APP), secret, policy):
        hub.create(each)
    reaches(hub, policy, "AwaitingApproval", 1)

    tokens = {role: served.token_for(role, ns) for role in ROLES}
    tokens |= {f"{role} elsewhere": served.token_for(role, other) for role in ROLES}
    tokens |= {"no role": served.token_for(None, ns), "admin": served.token_for("admin", "")}
    tokens |= {"logged out": None, "wrong token": "wrong"}
    clients = {who: served.api(token) for who, token in tokens.items()}

    def is_cached():
        for who in (*ROLES, "admin"):
            assert "AwaitingApproval" in clients[who].get("/policies").text, who
        return True

    eventually(is_cached)

    faults = []
    for endpoint, (given, roles, status) in endpoints(ns).items():
        for who, client in clients.items():
            reply, is_insider = call(client, endpoint, given), who in (*ROLES, "admin")
            is_served = roles is ANYONE_LOGGED_IN or who in (*roles, "admin")
            is_known = who not in ("logged out", "wrong token")
            if reply.status_code != (401 if not is_known else status if is_served else 403):
                faults.append(f"{endpoint} as {who}: {reply.status_code} {reply.text[:200]}")
            hidden = [PASSWORD, base64.b64encode(PASSWORD.encode()).decode()]
            hidden += [APP] if not is_insider and APP not in str(given) else []
            hidden += [other] if who in ROLES else []
            faults += (f"{endpoint} as {who} shows {it}" for it in hidden if it in reply.text)
    assert not faults, "\n".join(faults)

    # A refusal must not tell an outsider whether the policy exists.
    outsider = clients["edit elsewhere"]
    for endpoint, (given, _, _) in endpoints(ns).items():
        if APP in str(given):
            missing = json.loads(json.dumps(given).replace(APP, "missing"))
            refusal = call(outsider, endpoint, given).text.replace(APP, "missing")
            assert call(outsider, endpoint, missing).text == refusal, endpoint

    assert reaches(hub, policy, "AwaitingApproval", 1)
    assert not hub.get(policy)["spec"].get("suspend")


def test_no_users_token_opens_the_tunnel_to_a_cluster(served):
    token, url = served.token_for("admin", ""), f"ws://127.0.0.1:{served.port}/tunnel/clusters/eu"
    for header in (
        f"Bearer {token}",
        Credentials("eu", token).header,
        Credentials("eu", "").header,
    ):
        options = {"proxy": None, "additional_headers": {"Authorization": header}}
        with pytest.raises(InvalidStatus, match="403"), connect(url, **options):
            pass
