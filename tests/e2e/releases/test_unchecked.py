"""A type that never reports, and the cause of a rollback, with real controllers on the members."""

import json

from tests.support import objects
from tests.support.objects import deployment, named, propagation, with_image

CANARY = {"name": "canary", "clusters": ["eu"]}


def test_a_type_that_never_reports_is_named_and_blocks_only_a_strict_policy(
    ferry, hub, eu, ns, group
):
    for cluster in (hub, eu):
        cluster.serves(objects.crd(group))
    widget = objects.manifest(f"{group}/v1", "Widget", ns, "w", spec={"size": 1})
    policy = propagation(ns, named(widget), clusters=["eu"], rollout={"stages": [CANARY]})
    ferry.place(policy, widget)
    assert f"Widget.{group}" in ferry.gate(policy).stdout
    assert json.loads(ferry.gate(policy, "-o", "json").stdout)["uncheckedTypes"] == [
        f"Widget.{group}"
    ]
    assert f"Widget.{group}" in ferry.cli("status", "-n", ns).stdout
    assert ferry.reports(policy, "Unchecked", "Healthy")["status"] == "True"

    ferry.edit(policy, health={"strict": True})
    assert ferry.reports(policy, "Unchecked", "Healthy")["status"] == "False"
    assert "health.strict is set" in ferry.gate(policy, expect=1, timeout=0.5).stderr

    rule = json.dumps([{"apiVersion": f"{group}/v1", "current": "spec.size == 1"}])
    rules = objects.configmap("kubeferry-system", "kubeferry-health-rules", {"rules.yaml": rule})
    hub.create(rules)
    try:
        assert "Widget" not in ferry.gate(policy).stdout
    finally:
        hub.delete(rules)


def test_an_image_that_cannot_be_pulled_is_still_named_after_the_rollback(ferry, hub, ns, kubelets):
    web = deployment(ns)
    policy = propagation(ns, named(web), rollout={"stages": [CANARY]})
    ferry.place(policy, web)
    ferry.edit(policy, rollout={"progressDeadlineSeconds": 8})
    hub.patch(web, with_image("bad"))
    status = ferry.reports(policy, "RolledBack")

    failure = status["rollout"]["history"][1]["failure"]
    assert [failure[each] for each in ("cluster", "kind", "name")] == ["eu", "Deployment", "web"]
    words = ["propagation/policy", "-n", ns]
    for told in (
        failure["message"],
        ferry.told(policy, "RollingBack"),
        ferry.gate(policy, expect=1).stderr,
        ferry.cli("status", "-n", ns).stdout,
        ferry.cli("trace", "deployment/web", "-n", ns).stdout,
        ferry.cli("rollout", "status", *words).stdout,
        ferry.cli("rollout", "history", *words).stdout,
        ferry.cli("rollout", "history", *words, "--revision=2").stdout,
    ):
        assert "Pod" in told
        assert "ImagePullBackOff" in told
    assert (
        "not in the history"
        in ferry.cli("rollout", "history", *words, "--revision=9", expect=1).stderr
    )
