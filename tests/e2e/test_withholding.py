"""A chart's encoded Secret values stay out of real API servers' tables and errors."""

from tests.support import objects
from tests.support.origins import GitServer

CHART = {
    "Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}",
    "templates/web.yaml": """\
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec: {rules: [{host: {{ .Values.pin }}.example.com}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: refused, labels: {login: {{ .Values.password | upper | quote }}}}
""",
}


def test_only_who_may_get_the_secret_sees_what_a_chart_made_of_it(
    ferry, served, hub, eu, ns, tmp_path
):
    values = objects.secret(ns, "values", {"values.yaml": "{password: hunter 2, pin: zq7}"})
    with GitServer(tmp_path, tls=False) as git:
        git.commit(CHART)
        helm = {"valuesFrom": [{"kind": "Secret", "name": "values"}]}
        entry = {"git": {"url": git.url}, "helm": helm, "namespace": ns}
        policy = objects.propagation("", name=ns, clusters=["eu"], manifests=[entry])
        del policy["spec"]["resources"]
        for each in (values, policy):
            hub.create(each)
        hub.awaits(policy, lambda it: it["status"]["failures"] and it["status"]["valuesSecrets"])
        eu.awaits(objects.manifest("networking.k8s.io/v1", "Ingress", ns, "web"))

        def seen_by(role):
            flags = served.flags_for(served.token_for(role, ""), ns)
            return "\n".join(
                ferry.cli(*words, *flags, expect=code).output
                for code, *words in (
                    (0, "get", "ingresses", "-n", ns, "-o", "wide"),
                    (0, "get", "ingresses", "-n", ns, "-o", "yaml"),
                    (0, "trace", "configmap/refused", "-n", ns),
                    (2, "diff"),
                )
            )

        seen = seen_by("edit")
        assert 'Invalid value: "***"' in seen
        assert "zq7" not in seen
        assert "HUNTER" not in seen + str(hub.get(policy)["status"])
        asked = {"type": "ingresses", "namespace": ns, "form": "table"}
        assert "zq7" in served.api(served.token_for("admin", "")).get("/objects", params=asked).text
