"""Runs a Deployment's container as a process, as near to a kubelet's way as that allows.

What differs: addresses become free ports on loopback, and a kubeconfig stands in for the mounted
token. Under `scripts/image`, kubeferry's processes run in the image, and the token is mounted.
"""

import base64
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from subprocess import PIPE

import yaml

from kubeferry.core.keys import SERVICE_ACCOUNTS, Key
from kubeferry.core.ports import LOOPBACK, free_port
from kubeferry.sandbox import binaries
from tests.support import objects
from tests.support.image import CONTAINER, pod_command
from tests.support.monitoring import Endpoint


class Containers:
    def __init__(self, sandbox, cluster, namespace):
        self._sandbox, self._cluster, self._namespace = sandbox, cluster, namespace
        self.pods = {}

    def start(self, name):
        deployment = self._cluster.get(objects.deployment(self._namespace, name))
        pod = self.pods[name] = Pod(deployment["spec"]["template"])
        for variable in pod.container["env"]:
            pod.environment[variable["name"]] = self._value(pod, variable)
        account, processes = self._account(pod.spec), self._sandbox.processes
        if CONTAINER and pod.container["command"][0] == "kubeferry":
            processes.start(name, pod_command(pod, account, self._sandbox.folder / name))
            return
        kubeconfig = self._sandbox.folder / f"{name}.kubeconfig"
        if account:
            kubeconfig.write_text(yaml.safe_dump(account.document()))
        pod.environment |= {
            "PATH": f"{Path(sys.executable).parent}:{binaries.find('redis-server').parent}",
            "KUBECONFIG": str(kubeconfig),
            # The environment may have been installed from another checkout.
            "PYTHONPATH": str(Path(__file__).parents[2]),
        }
        processes.start(name, pod.expand(pod.container["command"]), pod.environment)

    def stop(self):
        """Returns the exit codes, by Deployment."""
        names, self.pods = list(self.pods), {}
        return dict(zip(names, self._sandbox.processes.stop(*names), strict=True))

    def logs(self, name):
        return self._sandbox.processes.log(name).read_text()

    def secret(self, name, key):
        secret = self._cluster.get(objects.secret(self._namespace, name))
        return base64.b64decode(secret["data"][key]).decode()

    def behind(self, service, port):
        """The running Pods' endpoints that a Service's port leads to, by Deployment."""
        spec = self._cluster.get(objects.service(self._namespace, service))["spec"]
        (target,) = (each["targetPort"] for each in spec["ports"] if port in each.values())
        return {
            name: pod.endpoints[target]
            for name, pod in self.pods.items()
            if pod.labels.items() >= spec["selector"].items() and target in pod.endpoints
        }

    def _value(self, pod, variable):
        if field := variable.get("valueFrom", {}).get("fieldRef"):
            assert field["fieldPath"] == "status.podIP"
            return LOOPBACK
        if "valueFrom" in variable:
            return self.secret(**variable["valueFrom"]["secretKeyRef"])

        def resolve(match):
            (endpoint,) = self.behind(match[1], int(match[2])).values()
            return f"@{endpoint.address}"

        return pod.expand([re.sub(r"@([a-z-]+):(\d+)", resolve, variable["value"])])[0]

    def _account(self, spec):
        if not spec.get("automountServiceAccountToken", True):
            return None
        account = Key("", SERVICE_ACCOUNTS, self._namespace, spec["serviceAccountName"])
        token = self._cluster.client.request_token(account, 3600)["token"]
        return replace(self._cluster.client.kubeconfig, user={"token": token})


class Pod:
    def __init__(self, template):
        self.labels, self.spec = template["metadata"]["labels"], template["spec"]
        (self.container,) = self.spec["containers"]
        self.port = self.container["ports"][0]
        self._local_ports = {it["containerPort"]: free_port() for it in self.container["ports"]}
        self.endpoints = {
            it["name"]: Endpoint(self._local_ports[it["containerPort"]])
            for it in self.container["ports"]
        }
        self.endpoint = self.endpoints[self.port["name"]]
        self.environment = {}

    def expand(self, words):
        local = {"0.0.0.0": LOOPBACK}
        for declared, port in self._local_ports.items():
            local[str(declared)] = str(port)
            hosts = ("0.0.0.0", LOOPBACK, "$(POD_IP)")
            local |= {f"{host}:{declared}": f"{LOOPBACK}:{port}" for host in hosts}
        words = [local.get(word, word) for word in words]
        assert not any("0.0.0.0" in word for word in words)
        return [re.sub(r"\$\((\w+)\)", lambda m: self.environment[m[1]], word) for word in words]

    def is_alive(self):
        probe = self.container["livenessProbe"]
        if "exec" in probe:
            command = self.expand(probe["exec"]["command"])
            return subprocess.run(command, env=self.environment, stdout=PIPE).stdout == b"PONG\n"
        assert probe["httpGet"]["port"] == self.port["name"]
        return self.endpoint.get(probe["httpGet"]["path"])[0] == 200
