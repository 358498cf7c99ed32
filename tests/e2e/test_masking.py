"""A marker in a Secret shows up nowhere but in its copies."""

import base64
import json

from tests.support.kube import Refused
from tests.support.objects import SECRETS, manifest, namespace, propagation, secret
from tests.support.waiting import eventually

MARKER, OLD = "s3cr3t-marker", "0ld-s3cr3t"
ADMISSION = "admissionregistration.k8s.io/v1"


def quote_secrets_in_refusals(member, ns):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["secrets"]}
    quoting = "'from ' + oldObject.data.password + ' to ' + object.data.password"
    spec = {
        "matchConstraints": {
            "resourceRules": [rule | {"operations": ["UPDATE"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns}},
        },
        "validations": [
            {
                "expression": "false",
                "messageExpression": quoting,
            }
        ],
    }
    member.create(manifest(ADMISSION, "ValidatingAdmissionPolicy", "", ns, spec=spec))
    binding = {"policyName": ns, "validationActions": ["Deny"]}
    member.create(manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", "", ns, spec=binding))
    probe = member.create(secret(ns, "probe", {"password": "x"}))

    def refuses():
        try:
            member.patch(probe, {})
        except Refused as error:
            return "from eA== to eA==" in str(error)

    eventually(refuses)


def redis_contents(redis):
    readers = {
        b"hash": redis.hgetall,
        b"set": redis.smembers,
        b"string": redis.get,
        b"list": lambda name: redis.lrange(name, 0, -1),
        b"zset": lambda name: redis.zrange(name, 0, -1),
        b"none": str,
    }
    return str([(name, readers[redis.type(name)](name)) for name in redis.scan_iter()])


def test_secret_content_and_credentials_leak_nowhere(ferry, hub, eu, us, ns):
    eu.create(namespace(ns))
    source, policy = secret(ns, values={"password": OLD}), propagation(ns, SECRETS)
    ferry.place(policy, source)
    quote_secrets_in_refusals(eu, ns)
    edited = secret(ns, values={"password": MARKER})
    applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(edited)}
    with ferry.stopped():
        hub.patch(source, {"data": edited["data"], "metadata": {"annotations": applied}})
        diff = ferry.cli("diff", expect=2)
    assert "+  password: '*** (after)'" in diff.stdout
    assert "from *** to ***" in ferry.reports(policy, "Invalid")["message"]
    us.awaits(source, lambda copy: copy["data"] == edited["data"])
    ferry.show_tasks_in_flower()
    eventually(
        lambda: ferry.resync() or "from *** to ***" in json.dumps(ferry.flower("/api/tasks"))
    )
    places = {
        "diff": diff.stdout + diff.stderr,
        "status": json.dumps(hub.get(policy)) + ferry.cli("status").stdout,
        "events": json.dumps(ferry.events(policy)),
        "trace": ferry.cli("trace", "secret/creds", "-n", ns, "-o", "json").stdout,
        "logs": ferry.logs(),
        "redis": redis_contents(ferry.redis),
        "flower": json.dumps(ferry.flower("/api/tasks")),
    }
    encoded = [base64.b64encode(each.encode()).decode() for each in (MARKER, OLD)]
    redis_password = ferry.redis.get_connection_kwargs()["password"]
    for place, text in places.items():
        assert "from *** to ***" in text, place
        for hidden in (MARKER, OLD, *encoded, "eyJhbGci", redis_password):
            assert hidden not in text, place
