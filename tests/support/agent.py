"""Runs a sandbox member's agent as a process, with the rights that its manifest gives it."""

import subprocess
from dataclasses import replace

import yaml

from kubeferry.sandbox import binaries
from tests.support import objects
from tests.support.installation import KUBEFERRY, clean_environment


def apply_manifest(sandbox, member, manifest):
    flags = [f"--kubeconfig={sandbox.kubeconfig}", f"--cache-dir={sandbox.folder}/kubectl"]
    command = [binaries.find("kubectl"), *flags, f"--context={member.name}", "apply", "-f", "-"]
    return subprocess.check_output(command, input=manifest, text=True, stderr=subprocess.STDOUT)


def object_in(manifest, kind):
    """The manifest's last object of this kind, which is the agent's own."""
    return [each for each in yaml.safe_load_all(manifest) if each["kind"] == kind][-1]


def agent_kubeconfig(member, manifest):
    """The manifest must have been applied."""
    account = member.key(object_in(manifest, "ServiceAccount"))
    token = member.client.request_token(account, 86400)["token"]
    return replace(member.client.kubeconfig, user={"token": token})


def agent_command(member, manifest, folder):
    """What the manifest's Pod would run, with a kubeconfig in place of the mounted token."""
    deployment = object_in(manifest, "Deployment")
    path = folder / f"{deployment['metadata']['name']}.kubeconfig"
    path.write_text(yaml.safe_dump(agent_kubeconfig(member, manifest).document()))
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    return [*KUBEFERRY, *container["args"], f"--kubeconfig={path}"]


class Agent:
    """Joins `member` as `name`, and applies the manifest. The installation needs a `serve`."""

    def __init__(self, installation, member, name, *flags):
        self.installation, self.member, self.name = installation, member, name
        self.sandbox = installation.sandbox
        self.registration = objects.remote_cluster(name)
        self.is_running = False
        self._process = f"{member.name}-agent-{name}"
        self.join(*flags)

    def join(self, *flags):
        self.manifest = self.installation.cli("join", self.name, "--agent", *flags).stdout
        apply_manifest(self.sandbox, self.member, self.manifest)

    def start(self, **environment):
        command = agent_command(self.member, self.manifest, self.sandbox.folder)
        self.sandbox.processes.start(self._process, command, clean_environment() | environment)
        self.is_running = True
        return self

    def stop(self, **how):
        if self.is_running:
            self.sandbox.processes.stop(self._process, **how)
            self.is_running = False

    def reports(self, reason):
        return self.installation.reports(self.registration, reason)

    def log(self):
        return (self.sandbox.folder / f"{self._process}.log").read_text()
