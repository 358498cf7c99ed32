"""Gives a lab's `serve` TLS, and joins a member through a real agent."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import yaml

from benchmarks.lab import Lab
from benchmarks.link import Address
from kubeferry.apis.kinds import ReadyCondition
from kubeferry.apis.remotecluster import REMOTE_CLUSTER
from kubeferry.cli.launcher import launch
from kubeferry.clusters.advertisement import Advertisement
from kubeferry.core.keys import SERVICE_ACCOUNTS, SYSTEM_NAMESPACE, Key
from kubeferry.kube.client import Client
from kubeferry.sandbox import binaries, credentials
from kubeferry.sandbox.sandbox import Sandbox

_KUBEFERRY = [sys.executable, "-P", "-m", "kubeferry"]


def start_server(lab: Lab, name: str, address: Address, public: Address | None = None) -> None:
    """`public` is the advertised address, if something else listens there."""
    host, port = public or address
    certificate, key = (lab.sandbox.folder / f"serve.{each}" for each in ("crt", "key"))
    if not key.exists():
        credentials.write_certificate(certificate, credentials.write_key(key), host)
    lab.configure(
        server_address="{}:{}".format(*address),
        server_url=f"https://{host}:{port}",
        server_tls_cert_file=str(certificate),
        server_tls_key_file=str(key),
        server_ca_file=str(certificate),
    )
    lab.start(name)
    listening = (address, psutil.CONN_LISTEN)
    connections = lab.running[name].net_connections
    lab.wait(lambda: any((each.laddr, each.status) == listening for each in connections()))
    lab.wait(lambda: Advertisement.read(lab.hub))


def manifest_for(lab: Lab, name: str) -> str:
    command = [*_KUBEFERRY, "join", name, "--agent", "--image=kubeferry"]
    environment = launch.environment(lab.settings)
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return done.stdout


def start_agent(site: Sandbox, member: Client, manifest: str) -> psutil.Process:
    """Applies the manifest, and runs its Pod's command under its ServiceAccount."""
    reach = [f"--kubeconfig={site.kubeconfig}", f"--context={member.name}"]
    apply = [str(binaries.find("kubectl")), *reach, f"--cache-dir={site.folder}", "apply", "-f-"]
    subprocess.run(apply, input=manifest, text=True, check=True, stdout=subprocess.DEVNULL)
    (deployment,) = (it for it in yaml.safe_load_all(manifest) if it["kind"] == "Deployment")
    pod = deployment["spec"]["template"]["spec"]
    account = Key(member.name, SERVICE_ACCOUNTS, SYSTEM_NAMESPACE, pod["serviceAccountName"])
    user = {"token": member.request_token(account, 86400)["token"]}
    kubeconfig = site.folder / "agent.kubeconfig"
    kubeconfig.write_text(yaml.safe_dump(replace(member.kubeconfig, user=user).document()))
    command = [*_KUBEFERRY, *pod["containers"][0]["args"], f"--kubeconfig={kubeconfig}"]
    return psutil.Process(site.processes.start("agent", command).pid)


def is_connected(lab: Lab, name: str) -> bool:
    return ReadyCondition.of(lab.hub.get(REMOTE_CLUSTER.key(name)) or {}).ready


def peak_megabytes(process: psutil.Process) -> float:
    (kibibytes,) = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(kibibytes) * 1024 / 1e6
