"""A marker in a Secret shows up nowhere but in its copies."""

import base64
import json
from urllib.parse import quote, urlencode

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


def flower_pages(ferry, ns):
    """The overviews, the rows of the task list, and the pages of this test's tasks and worker."""
    tasks = [each for each in ferry.flower("/api/tasks").values() if ns in json.dumps(each)]
    prefix = f"worker-{ferry.running['worker'].pid}@"
    (worker,) = eventually(
        lambda: [name for name in ferry.flower("/api/workers?refresh=1") if name.startswith(prefix)]
    )
    rows = {"draw": 1, "start": 0, "length": 10000, "search[value]": ""}
    rows |= {"order[0][column]": 0, "order[0][dir]": "asc", "columns[0][data]": "name"}
    paths = ["/", "/broker", "/tasks", f"/tasks/datatable?{urlencode(rows)}"]
    paths += [f"/worker/{quote(worker)}", *(f"/task/{each['uuid']}" for each in tasks)]
    return "".join(map(ferry.flower_page, paths))


def test_secret_content_and_credentials_leak_nowhere(ferry, hub, eu, us, ns):
    eu.create(namespace(ns))
    source, policy = secret(ns, values={"password": OLD}), propagation(ns, SECRETS)
    ferry.kubectl("apply", "-f-", input=json.dumps(source))
    ferry.place(policy)
    quote_secrets_in_refusals(eu, ns)
    edited = secret(ns, values={"password": MARKER})
    with ferry.stopped():
        ferry.kubectl("apply", "-f-", input=json.dumps(edited))
        # kubectl has put the values in an annotation too.
        assert edited["data"]["password"] in str(hub.get(source)["metadata"]["annotations"])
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
        "Flower's API": json.dumps(ferry.flower("/api/tasks")),
        "Flower's pages": flower_pages(ferry, ns),
    }
    encoded = [base64.b64encode(each.encode()).decode() for each in (MARKER, OLD)]
    redis_password = ferry.redis.get_connection_kwargs()["password"]
    for place, text in places.items():
        assert "from *** to ***" in text, place
        for hidden in (MARKER, OLD, *encoded, "eyJhbGci", redis_password):
            assert hidden not in text, place


def test_neither_a_health_rule_nor_a_patch_can_spell_out_a_secret(ferry, hub, ns):
    source = secret(ns, values={"password": MARKER})
    spelling = SECRETS | {"current": "{'a': true}[data.password.split('').join(' ')]"}
    policy = propagation(ns, SECRETS, health={"rules": [spelling]})
    ferry.place(policy, source)
    assert (
        "data.password comes from a Secret"
        in ferry.reports(policy, "Unknown", "Healthy")["message"]
    )
    piece = {"op": "copy", "from": "/data/password/0", "path": "/metadata/labels/first"}
    ferry.edit(policy, overrides=[{"jsonPatch": [piece]}])
    assert "a patch may not read it" in ferry.reports(policy, "OverrideFailed")["message"]
    shown = json.dumps([hub.get(policy), ferry.events(policy)]) + ferry.logs()
    assert source["data"]["password"] not in shown.replace(" ", "")
