"""Many copies without a source are held, unless a watch saw the sources being deleted."""

from tests.support import objects
from tests.support.objects import CONFIGMAPS, configmap, crd, manifest, propagation, type_of
from tests.support.waiting import eventually


def many(ns, count, **more):
    return [configmap(ns, f"c{number}", **more) for number in range(count)]


def count(cluster, like):
    return len(cluster.list(like, "kubeferry.dev/hub"))


def lose_unseen(ferry, *sources):
    with ferry.stopped("watch"):
        for source in sources:
            ferry.hub.delete(source)


def test_a_hold_lasts_until_the_last_source_is_back(ferry, hub, eu, us, ns, quiet, forget):
    sources, policy = many(ns, 15), propagation(ns, CONFIGMAPS)
    ferry.place(policy, *sources)
    with quiet(eu, us):
        lose_unseen(ferry, *sources[:11])
        status = ferry.reports(policy, "PruneHeld")
        assert (status["status"], status["pruneHeld"]) == ("False", ["eu", "us"])
        assert f"kubeferry prune propagation/policy -n {ns}" in ferry.told(policy, "PruneHeld")
        assert "did not see it being deleted" in ferry.cli("trace", "cm/c0", "-n", ns).stdout
        assert "holds copies that have no source" in ferry.cli("diff").stderr

        for source in sources[1:11]:
            hub.create(source)
        hub.awaits(policy, lambda live: live["status"]["clusters"][0]["pending"] == 1)
        forget()
        hub.awaits(policy, lambda live: live["status"]["clusters"][0]["pending"] == 1)
        ferry.reports(policy, "PruneHeld")

    hub.delete(sources[-1])
    eu.loses(sources[-1])
    assert eu.get(sources[0])
    hub.create(sources[0])
    assert "pruneHeld" not in ferry.reports(policy, "Synced")


def test_a_cluster_is_counted_across_policies_and_modes_and_prune_ends_the_hold(
    ferry, hub, eu, ns, group
):
    for cluster in (hub, eu):
        cluster.serves(crd(group, "Offer"))
    secrets = [objects.secret(ns, f"s{number}") for number in range(7)]
    offers = [objects.offer(group, ns, "eu", f"o{number}") for number in range(7)]
    placed = {
        "Propagation": (propagation(ns, objects.SECRETS, clusters=["eu"]), secrets),
        "Replication": (
            objects.replication(ns, objects.replicated(group), clusters=["eu"]),
            offers,
        ),
        "Reflection": (objects.reflection(ns, ns, resources=[CONFIGMAPS]), many(ns, 7)),
    }
    for policy, sources in placed.values():
        ferry.place(policy, *sources)
    likes = (secrets[0], offers[0], configmap(f"{ns}-home"))

    lose_unseen(ferry, *(source for _, sources in placed.values() for source in sources))
    for policy, _ in placed.values():
        ferry.reports(policy, "PruneHeld")
    ferry.cli("resync", "--prune", "--wait", "--cluster=us")
    assert [count(eu, like) for like in likes] == [7, 7, 7]

    ferry.cli("resync", "--prune", "--wait", "--gvr=v1/secrets")
    ferry.reports(placed["Propagation"][0], "NothingSelected")
    assert [count(eu, like) for like in likes] == [0, 7, 7]
    ferry.cli("resync", "--prune", "--wait")
    assert [count(eu, like) for like in likes] == [0, 0, 0]
    ferry.reports(placed["Reflection"][0], "Synced")


def test_the_guard_allows_half_and_any_deletion_that_a_watch_saw(ferry, hub, eu, us, ns):
    sources, policy = many(ns, 44), propagation(ns, CONFIGMAPS)
    ferry.place(policy, *sources)
    lose_unseen(ferry, *sources[:22])
    eventually(lambda: count(eu, sources[0]) == count(us, sources[0]) == 22)
    ferry.reports(policy, "Synced")

    with ferry.stopped("worker"):
        for source in sources[22:]:
            hub.delete(source)
    ferry.reports(policy, "NothingSelected")
    assert count(eu, sources[0]) == count(us, sources[0]) == 0
    assert "PruneHeld" not in {each["reason"] for each in ferry.events(policy)}


def test_one_copy_whose_source_went_with_its_crd_is_held(ferry, hub, eu, ns, group):
    for cluster in (hub, eu):
        cluster.serves(crd(group))
    widget = manifest(f"{group}/v1", "Widget", ns, "w", spec={"size": 1})
    policy = propagation(ns, type_of(widget), clusters=["eu"])
    ferry.place(policy, widget)
    before = eu.get(widget)

    with ferry.stopped():
        hub.delete(crd(group))
        hub.loses(crd(group))
        hub.serves(crd(group))
    assert ferry.reports(policy, "PruneHeld")["message"].endswith(f"/policy -n {ns}`")
    hub.create(widget)
    ferry.reports(policy, "Synced")

    hub.delete(crd(group))
    eventually(lambda: "has no kind Widget" in ferry.reports(policy, "PruneHeld")["message"])
    ferry.resync()
    assert eu.get(widget) == before
    ferry.resync(prune=True)
    assert not eu.get(widget)
    ferry.reports(policy, "UnknownKind")


def test_copies_of_a_vanished_policy_are_reported_and_go_only_by_prune(
    ferry, hub, eu, us, ns, quiet
):
    kept, lost, claim = configmap(ns, "kept"), configmap(ns, "lost"), objects.claim(ns)
    policy = propagation(ns, CONFIGMAPS, type_of(claim))
    ferry.place(policy, kept, lost, claim)
    heir = propagation(ns, objects.named(kept), name="successor", clusters=["us"])
    with quiet(eu, us), ferry.stopped():
        hub.patch(policy, {"metadata": {"finalizers": None}})
        hub.delete(policy)
        hub.delete(lost)
    ferry.place(heir)
    ferry.resync()
    eventually(lambda: ferry.ownerless(policy) == {"eu": 3, "us": 2})
    assert "resync --prune" in ferry.cli("status").stdout

    ferry.cli("resync", "--prune", "--wait", "-n", ns)
    assert [bool(each.get(kept)) for each in (hub, eu, us)] == [True, False, True]
    assert not any(each.get(lost) for each in (eu, us))
    assert "kubeferry.dev/orphaned-from" in eu.get(claim)["metadata"]["annotations"]
    eventually(lambda: not ferry.ownerless(policy))


def test_a_namespace_with_anothers_copies_is_held_also_by_a_restored_policy(ferry, hub, eu, ns):
    home = objects.namespace(f"{ns}-home")
    policy = propagation("", objects.named(home), name=ns, clusters=["eu"], deletionPolicy="Delete")
    ferry.place(policy, home)
    ferry.place(propagation("", type_of(home) | {"name": ns}, name=f"{ns}-watching"))
    marks = {"kubeferry.dev/policy": f"Propagation/{ns}-home/not-restored-yet"}
    metadata = {"labels": {"kubeferry.dev/hub": ferry.id}, "annotations": marks}
    inside = eu.create(configmap(f"{ns}-home", metadata=metadata))
    with ferry.stopped():
        hub.patch(policy, {"metadata": {"finalizers": None}})
        hub.delete(policy)
        hub.delete(home)
        hub.loses(home)
        ferry.redis.flushdb()
    ferry.resync()
    ferry.place(policy, reason="PruneHeld")
    assert eu.get(inside) == inside
