"""What crosses between peers, and the rights that each direction needs."""

from kubeferry.core.keys import SERVICE_ACCOUNTS, Key
from kubeferry.kube.errors import Forbidden
from tests.support.kube import Kube, Refused
from tests.support.objects import (
    CONFIGMAPS,
    addressed,
    configmap,
    manifest,
    namespace,
    offer,
    propagation,
    secret,
    type_of,
)
from tests.support.peers import GROUP, OFFERS, RBAC, send
from tests.support.waiting import eventually


def test_requests_go_one_way_and_status_back_in_both_directions_at_once(sides, quiet):
    here, there = sides
    pairs = (sides, sides[::-1])
    for sender, receiver in pairs:
        sender.hub.create(sender.offer(f"from-{receiver.peer}"))
    for sender, receiver in pairs:
        copy = receiver.hub.awaits(receiver.offer(f"from-{receiver.peer}"))
        assert copy["metadata"]["labels"]["kubeferry.dev/originID"] == sender.ferry.id
        receiver.hub.patch(copy, {"status": {"answer": receiver.hub.name}}, "/status")
    for sender, receiver in pairs:
        source = sender.offer(f"from-{receiver.peer}")
        sender.hub.awaits(source, lambda live, by=receiver.hub.name: live["status"]["answer"] == by)
        sender.ferry.cli("status", "--wait")
        assert sender.hub.get(sender.registration)["status"]["peering"] == {
            "phase": "Bidirectional",
            "namespace": sender.namespace,
            "remoteNamespace": receiver.namespace,
            "remoteIncoming": "Open",
        }
    with quiet(here.hub, there.hub):
        there.ferry.redis.flushdb()
        there.ferry.resync()
    assert [len(side.hub.list(side.offer(""))) for side in sides] == [2, 2]
    assert here.ferry.cli("diff").stdout == ""
    here.hub.delete(here.offer(f"from-{there.peer}"))
    there.hub.loses(there.offer(f"from-{there.peer}"))


def permitted(sandbox, host, guest):
    """Returns what the token of `guest` may do on `host`, found by trying."""
    user = Kube(sandbox, host.hub.name, guest.ferry.stored(guest.peer))
    mine, elsewhere = host.offer("probe"), offer(GROUP, "default", "x", "probe")
    role = manifest(RBAC, "Role", host.namespace, "kubeferry-incoming")
    pod = manifest("v1", "Pod", host.namespace, "p", spec={})

    def token(name):
        user.client.request_token(Key("", SERVICE_ACCOUNTS, host.namespace, name), 600)

    attempts = {
        "read the cluster's ID": lambda: user.get(namespace("kube-system")),
        "renew its token": lambda: token("kubeferry-peer"),
        "read offers": lambda: user.list(mine),
        "report status": lambda: user.patch(mine, {}, "/status"),
        "edit offers": lambda: user.patch(mine, {}),
        "delete offers": lambda: user.delete(mine),
        "create offers": lambda: user.create(mine | {"metadata": mine["metadata"] | {"name": "!"}}),
        "read another namespace": lambda: user.get(namespace("default")),
        "list namespaces": lambda: user.list(namespace("")),
        "get another token": lambda: token("default"),
        "read offers elsewhere": lambda: user.list(elsewhere),
        "create offers elsewhere": lambda: user.create(elsewhere),
        "read offers everywhere": lambda: user.list(type_of(mine)),
        "read Secrets": lambda: user.list(secret(host.namespace)),
        "create Secrets": lambda: user.create(secret(host.namespace)),
        "read the hub's Secrets": lambda: user.list(secret("kubeferry-system")),
        "read roles": lambda: user.get(role),
        "edit roles": lambda: user.patch(role, {}),
        "create Pods": lambda: user.create(pod),
        "create policies": lambda: user.create(propagation(host.namespace)),
        "read ConfigMaps": lambda: user.list(configmap(host.namespace)),
    }

    def allowed(attempt):
        try:
            attempt()
        except (Refused, Forbidden) as error:
            return "is forbidden: User" not in str(error)
        return True

    return {name for name, attempt in attempts.items() if allowed(attempt)}


def test_a_peers_token_may_do_only_what_each_direction_needs(sandbox, sides):
    here, there = sides
    dangerous = [
        {"version": "v1", "resource": "secrets"},
        {"version": "v1", "resource": "pods"},
        {"group": "rbac.authorization.k8s.io", "version": "v1", "resource": "roles"},
    ]
    here.ferry.edit(here.policy, resources=[OFFERS, *dangerous])
    assert len(here.ferry.reports(here.policy, "NothingSelected")["warnings"]) == 3
    here.ferry.resync()
    basic = {"read the cluster's ID", "renew its token"}
    outgoing = {"read offers", "report status"}
    incoming = outgoing | {"edit offers", "delete offers", "create offers"}

    def becomes(allowed, bindings):
        eventually(lambda: here.bindings() == bindings)
        eventually(lambda: permitted(sandbox, here, there) == allowed)

    becomes(basic | incoming, {"basic", "incoming", "outgoing"})
    here.set(incoming="Disabled")
    becomes(basic | outgoing, {"basic", "outgoing"})
    here.set(outgoing="Auto")
    becomes(basic, {"basic"})
    here.set(incoming="Enabled")
    becomes(basic | incoming, {"basic", "incoming"})
    here.ferry.edit(here.policy, clusters=[])
    becomes(basic, {"basic", "incoming"})


def test_ending_a_direction_prunes_its_copies_first(sides):
    here, there = sides
    _, ours = send(here, there, "ours")
    _, theirs = send(there, here, "theirs")

    here.set(outgoing="Disabled")
    eventually(lambda: "outgoing" not in here.bindings())
    assert not there.hub.get(ours)
    here.enters("Incoming")
    there.enters("Outgoing")
    assert here.hub.get(theirs)

    here.set(incoming="Disabled")
    eventually(lambda: "incoming" not in here.bindings())
    assert not here.hub.get(theirs)
    for side in sides:
        side.enters("Authenticated")
    assert (
        "incoming peering disabled" in there.ferry.reports(there.policy, "PeerRefuses")["message"]
    )

    here.set(outgoing="Auto", incoming="Auto")
    with here.ferry.configured(auto_peering=True):
        there.hub.awaits(ours)
        here.hub.awaits(theirs)
        there.enters("Bidirectional")


def test_a_peer_that_does_not_prune_loses_its_rights_all_the_same(sides):
    here, there = sides
    _, theirs = send(there, here, "theirs")
    there.ferry.edit(there.policy, suspend=True)
    here.set(incoming="Disabled")
    role, since = (
        manifest(RBAC, "Role", here.namespace, "kubeferry-incoming"),
        "kubeferry.dev/ending-since",
    )
    rules = here.hub.awaits(role, lambda live: live["metadata"]["annotations"][since])["rules"]
    assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list", "watch", "delete"}
    here.hub.patch(role, {"metadata": {"annotations": {since: "2020-01-01T00:00:00Z"}}})
    eventually(lambda: "incoming" not in here.bindings())
    there.ferry.edit(there.policy, suspend=False)
    there.ferry.reports(there.policy, "PeerRefuses")
    policy = there.hub.get(there.policy)
    there.hub.delete(policy)
    there.hub.loses(policy)
    assert "any copies left there stay" in there.ferry.told(policy, "CopiesLeft")
    assert here.hub.get(theirs)


def test_what_is_removed_is_repaired_and_costs_no_copy(sides):
    here, there = sides
    _, copy = send(there, here, "theirs")
    binding = manifest(RBAC, "RoleBinding", here.namespace, "kubeferry-incoming")
    role = manifest(RBAC, "Role", here.namespace, "kubeferry-basic")
    cluster_role = manifest(RBAC, "ClusterRole", "", here.namespace)
    rules = here.hub.get(role)["rules"]
    with here.ferry.stopped("worker"):
        here.hub.delete(binding)
        there.enters("Incoming")
        there.ferry.resync()
        here.hub.delete(cluster_role)
        here.hub.patch(role, {"rules": [{"apiGroups": [""], "resources": ["*"], "verbs": ["*"]}]})
    here.hub.awaits(role, lambda live: live["rules"] == rules)
    here.hub.awaits(cluster_role)
    there.enters("Bidirectional")
    there.ferry.reports(there.policy, "Synced")
    assert here.hub.get(copy) == copy


def test_only_the_peers_namespace_goes_to_it_and_goes_nowhere_else(sides, eu, ns):
    here, there = sides
    here.ferry.edit(here.policy, clusters=[here.peer, "eu"])
    misplaced = here.hub.create(offer(GROUP, ns, here.peer))
    assert f"must be in namespace {here.namespace}" in here.ferry.told(misplaced, "WrongNamespace")
    smuggled = here.hub.create(offer(GROUP, here.namespace, "eu"))
    assert "in a peer's namespace" in here.ferry.told(smuggled, "WrongNamespace")
    everything = propagation("", type_of(smuggled) | {"namespace": here.namespace}, name=ns)
    here.ferry.place(everything, reason="NothingSelected")
    here.ferry.place(propagation(ns, CONFIGMAPS, clusters=[here.peer]), reason="NotAMember")
    assert not eu.get(smuggled)
    assert there.hub.list(there.offer("")) == []


def test_configmaps_cross_too_and_watches_on_a_peer_are_namespaced(sides):
    here, there = sides
    start = len(there.hub.requests())
    for side in sides:
        side.ferry.edit(side.policy, resources=[{"version": "v1", "resource": "configmaps"}])
    here.hub.create(configmap(here.namespace, labels=addressed(here.peer)))
    there.hub.awaits(configmap(there.namespace))

    def watched():
        entries = (each for each in there.hub.requests()[start:] if each["verb"] == "watch")
        by_peer = (each for each in entries if each["user"]["username"].endswith(":kubeferry-peer"))
        return {each["objectRef"].get("namespace") for each in by_peer}

    assert eventually(watched) == {there.namespace}
