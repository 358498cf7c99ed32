"""A `serve` with the kubelet API on, and the real kubectl to call it with."""

import os
import random
import re
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

from kubeferry.apis.kubelet import KUBELET_CONFIG, KubeletConfig
from kubeferry.sandbox import binaries
from tests.support import objects
from tests.support.server import Served
from tests.support.waiting import PATIENCE, eventually

CONFIG = objects.configmap(KUBELET_CONFIG.namespace, KUBELET_CONFIG.name)


def free_ports(count):
    """Returns a range below the ports that the system hands out."""
    while True:
        first = random.randrange(20000, 30000)
        with suppress(OSError), ExitStack() as bound:
            for port in range(first, first + count):
                bound.enter_context(socket.create_server(("127.0.0.1", port)))
            return f"{first}-{first + count - 1}"


@contextmanager
def kubelet_api(usual_serve):
    """Yields a second `serve`. Afterwards the API is off, as it is for all other tests."""
    installation = usual_serve.installation
    installation.grant("certificates", ["certificates.k8s.io"], ["get", "create", "delete"])
    settings = {"kubelet_address": "127.0.0.1", "kubelet_ports": free_ports(4)}
    served = Served(installation, "serve9", server_url=usual_serve.url, **settings)
    try:
        yield served
    finally:
        served.stop()
        installation.hub.delete(CONFIG)
    assert "Traceback" not in installation.logs("serve9")


def port_of(hub, cluster):
    return eventually(lambda: KubeletConfig.of(hub.get(CONFIG)).ports[cluster])


def kubelet_port(node):
    return node["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"]


class Kubectl:
    def __init__(self, sandbox, cluster, namespace):
        self._command = [
            binaries.find("kubectl"),
            f"--kubeconfig={sandbox.kubeconfig}",
            f"--context={cluster.name}",
            f"--cache-dir={sandbox.folder}/kubectl",
            f"--namespace={namespace}",
        ]

    def __call__(self, *words, input="", expect=0, **environment):
        """Returns its output, or its errors if it is expected to fail."""
        done = self.run(*words, input=input, **environment)
        assert done.returncode == expect, done.stderr
        return done.stderr if expect else done.stdout

    def run(self, *words, input="", **environment):
        options = {"capture_output": True, "text": True, "timeout": PATIENCE}
        command = [*self._command, *words]
        return subprocess.run(command, input=input, env=os.environ | environment, **options)

    @contextmanager
    def running(self, *words):
        with subprocess.Popen([*self._command, *words], stdout=subprocess.PIPE, text=True) as it:
            try:
                yield it
            finally:
                it.kill()


def try_every_command(kubectl, kubelet, home, folder):
    """On the Pod `web`, whose copy `kubelet` runs in the namespace `home`."""
    # A Node can have its port a moment before `serve` listens there.
    assert eventually(lambda: kubectl("logs", "web")) == f"{home}/web/web\n"
    options = "--previous", "--since=90s", "--tail=0", "--timestamps", "--limit-bytes=999"
    query = "limitBytes=999&previous=true&sinceSeconds=90&tailLines=0&timestamps=true"
    assert kubectl("logs", "web", *options) == f"{home}/web/web {query}\n"
    with kubectl.running("logs", "-f", "web") as following:
        assert following.stdout.readline() == f"{home}/web/web follow=true\n"
        kubelet.go_on()
        assert (following.stdout.read(), following.wait()) == ("last\n", 0)

    script = 'cat; printf "[%s]" "$@"; echo oops >&2; exit 7'
    words = "exec", "-i", "web", "--", "sh", "-c", script, "sh", "a b&tty=1", "", "é/%2F+"
    done = kubectl.run(*words, input="in\n")
    assert (done.stdout, done.returncode) == ("in\n[a b&tty=1][][é/%2F+]", 7), done.stderr
    assert "oops" in done.stderr.splitlines()
    assert kubelet.paths[-1] == f"/exec/{home}/web/web"
    assert kubectl("attach", "-i", "web", input="hello\n") == "HELLO\n"

    (folder / "sent").write_bytes(data := random.randbytes(3_000_000))
    kubectl("cp", folder / "sent", "web:there")
    assert (kubelet.folder / "there").read_bytes() == data
    kubectl("cp", "web:there", folder / "back")
    assert (folder / "back").read_bytes() == data

    with kubectl.running("port-forward", "--address=127.0.0.1", "web", ":8000") as forwarding:
        port = int(re.search(r":(\d+) ->", forwarding.stdout.readline())[1])
        for line in (b"one\n", b"two\n"):
            with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
                connection.sendall(line)
                assert connection.makefile("rb").read() == b"8000 " + line
    eventually(lambda: not kubelet.open)
