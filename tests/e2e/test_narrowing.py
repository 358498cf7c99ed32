"""`status` and `diff` for one policy, namespace or cluster, and `status --watch`."""

import json
import signal
import subprocess
import sys
from itertools import pairwise

from tests.support.objects import CONFIGMAPS, SECRETS, configmap, namespace, propagation, secret
from tests.support.waiting import eventually


def test_a_narrowed_wait_ignores_trouble_elsewhere_and_no_other(ferry, hub, us, ns):
    us.create(namespace(ns))
    us.create(configmap(ns))
    ferry.place(propagation(ns, SECRETS, name="good"), secret(ns, values={"k": "old"}))
    ferry.place(propagation(ns, CONFIGMAPS, name="bad"), configmap(ns), reason="AlreadyExists")

    def wait(*words, expect=0, timeout=60):
        done = ferry.cli(
            "status", "--wait", f"--timeout={timeout}", "-ojson", *words, expect=expect
        )
        return json.loads(done.stdout)

    (good,) = wait("propagation/good", "-n", ns)["policies"]
    assert (good["name"], good["health"]) == (f"Propagation/{ns}/good", "Healthy")
    assert [each["failures"] for each in wait("--cluster=eu")["policies"]] == [[], []]
    assert "on us" in wait("--cluster=us", expect=1)["error"]
    assert "no policy in namespace" in wait("-n", "typo", expect=1)["error"]
    assert "no RemoteCluster 'ue'" in wait("--cluster=ue", expect=1)["error"]

    with ferry.stopped():
        hub.patch(configmap(ns), {"data": {"k": "new"}})
        assert "is not in sync" in wait("--cluster=eu", expect=1, timeout=0)["error"]

        def diff(*words, expect):
            return json.loads(ferry.cli("diff", "-ojson", "-n", ns, *words, expect=expect).stdout)

        assert diff("--policy=propagation/good", expect=0)["changes"] == []
        (change,) = diff("--cluster=eu", expect=1)["changes"]
        assert (change["policy"], change["action"]) == (f"Propagation/{ns}/bad", "updated")
        assert (change["before"]["data"], change["after"]["data"]) == ({"k": "v"}, {"k": "new"})

        hub.patch(secret(ns), {"stringData": {"k": "hunter2"}})
        failed = diff(expect=2)
        assert failed["failures"] == [failed["error"]]
        masked = [
            each["after"]["data"]["k"] for each in failed["changes"] if each["type"] == "secrets"
        ]
        assert masked == ["*** (after)"] * 2
        assert "there is no" in diff("--policy=propagation/typo", expect=2)["error"]
    assert "error" in json.loads(ferry.cli("trace", "gizmo/a", "-ojson", expect=1).stdout)


def test_a_piped_watch_prints_a_frame_at_each_change(ferry, hub, ns, tmp_path):
    ferry.place(propagation(ns, CONFIGMAPS), configmap(ns))
    output = tmp_path / "frames"
    words = [sys.executable, "-m", "kubeferry", "status", "--watch", "-n", ns]
    with output.open("w") as file:
        watching = subprocess.Popen(words, env=ferry.environment, stdout=file)
    try:
        eventually(lambda: "✓ 1/1  ✓ 1/1" in output.read_text())
        hub.create(configmap(ns, "second"))
        eventually(lambda: "✓ 2/2  ✓ 2/2" in output.read_text())
    finally:
        watching.send_signal(signal.SIGINT)
    assert watching.wait() == 0
    frames = [each.partition("\n")[2] for each in output.read_text().split("--- ")[1:]]
    assert all(one != other for one, other in pairwise(frames))
