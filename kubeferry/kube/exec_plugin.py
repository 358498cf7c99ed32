"""Runs a kubeconfig's `exec` plugin, as client-go does.

The kubernetes package cannot do this for us: it gives a plugin no deadline, and goes on
anonymously if the plugin fails.
"""

import atexit
import json
import math
import os
import re
import shutil
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from weakref import WeakValueDictionary

from kubeferry.core.keys import Object
from kubeferry.kube.credentials import Credentials, CredentialsFailed, Renewing, header
from kubeferry.kube.errors import BadField
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.telemetry.redaction import mask

#: A plugin that runs without a terminal is killed after this long.
_LONGEST_SECONDS = 60
_EXPIRY = "expirationTimestamp"
_EXTENSION = "client.authentication.k8s.io/exec"
_SECRET_NAME = re.compile(r"secret|password|token$|key$", re.IGNORECASE)
# Times are removed from a plugin's message, or else each retry would rewrite a status.
_TIME = re.compile(r"^[IWEF]\d{4} .*?\] |\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]+(Z|[+-][\d:]+)? ?")

_shared: WeakValueDictionary[str, Renewing] = WeakValueDictionary()
_sharing = threading.Lock()
_running: set[subprocess.Popen[bytes]] = set()


def shared_plugin(kubeconfig: Kubeconfig) -> Renewing:
    """Returns the plugin's credentials. Clients of one kubeconfig share them, to log in once."""
    plugin = _Plugin(kubeconfig.user["exec"], kubeconfig.cluster)
    key = repr((kubeconfig.user["exec"], kubeconfig.cluster, kubeconfig.is_stored))
    with _sharing:
        return _shared.setdefault(key, Renewing(plugin.name, plugin.run, not kubeconfig.is_stored))


class _Plugin:
    def __init__(self, config: Object, cluster: Object) -> None:
        for name in ("command", "apiVersion"):
            if not config.get(name):
                raise BadField(f"exec.{name} is missing")
        self._config = config
        self.name = f"the exec plugin {config['command']!r}"
        if not isinstance(config.get("args") or [], list):
            raise BadField("exec.args must be a list")
        self._arguments = [str(each) for each in config.get("args") or ()]
        try:
            self._variables = {str(e["name"]): str(e["value"]) for e in config.get("env") or ()}
        except (TypeError, KeyError):
            raise BadField("exec.env must be a list of names and values") from None
        self._spec = {"cluster": _cluster_info(cluster)} if config.get("provideClusterInfo") else {}

    def run(self, attended: bool) -> Credentials:
        mode = self._config.get("interactiveMode")
        if mode == "Always" and not attended:
            raise self._failure("needs a terminal, since its interactiveMode is Always")
        process = self._start(attended, interactive=attended and mode != "Never")
        _running.add(process)
        with process:
            try:
                output, errors = process.communicate(timeout=None if attended else _LONGEST_SECONDS)
            except BaseException as error:
                _kill(process)
                if isinstance(error, subprocess.TimeoutExpired):
                    raise self._failure("gave no answer in time") from None
                raise
            finally:
                _running.discard(process)
        if process.returncode:
            said = _last_line(mask((errors or b"").decode(errors="replace"), self._secrets()))
            raise self._failure(f"exited with {process.returncode}" + (said and f": {said}"))
        return self._parse(output)

    def _start(self, attended: bool, interactive: bool) -> subprocess.Popen[bytes]:
        # Looked up in our own PATH, so that the plugin's `env` cannot choose another program.
        program = shutil.which(self._config["command"])
        if program is None:
            hint = _one_line(str(self._config.get("installHint") or ""))
            raise self._failure("is not installed, or not executable" + (hint and f": {hint}"))
        request = {
            "apiVersion": self._config["apiVersion"],
            "kind": "ExecCredential",
            "spec": self._spec | {"interactive": interactive},
        }
        info = {"KUBERNETES_EXEC_INFO": json.dumps(request, default=str)}
        try:
            return subprocess.Popen(
                [program, *self._arguments],
                env=os.environ | self._variables | info,
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=None if attended else subprocess.PIPE,
                start_new_session=not attended,
            )
        except (OSError, ValueError) as error:
            raise self._failure(f"cannot start: {getattr(error, 'strerror', error)}") from None

    def _parse(self, output: bytes) -> Credentials:
        """The output is never quoted in an error, because it may hold credentials."""
        try:
            answer = json.loads(output)
            version, status = answer["apiVersion"], answer["status"]
            token, certificate, key, expiry = (
                (status.get(name) or "").strip()
                for name in ("token", "clientCertificateData", "clientKeyData", _EXPIRY)
            )
            expires = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
        except (ValueError, TypeError, KeyError, AttributeError):
            raise self._failure("did not print an ExecCredential") from None
        if version != self._config["apiVersion"]:
            raise self._failure("answered in another apiVersion than exec.apiVersion")
        if bool(certificate) != bool(key) or not (token or certificate):
            raise self._failure("printed neither a token nor a certificate with its key")
        return Credentials(
            header("Authorization", f"Bearer {token}", f"{self.name}'s token") if token else b"",
            (certificate.encode(), key.encode()) if certificate else None,
            expires,
        )

    def _secrets(self) -> Iterator[str]:
        """Yields the values of the variables and flags whose names suggest a secret."""
        words = [word for argument in self._arguments for word in argument.split("=", 1)]
        flags = [(name, value) for name, value in pairwise(words) if name.startswith("-")]
        for name, value in (*self._variables.items(), *flags):
            if _SECRET_NAME.search(name):
                yield value

    def _failure(self, what: str) -> CredentialsFailed:
        return CredentialsFailed(f"{self.name} {what}")


def _cluster_info(cluster: Object) -> Object:
    info = {name: value for name, value in cluster.items() if name != "extensions"}
    for entry in cluster.get("extensions") or ():
        if isinstance(entry, dict) and entry.get("name") == _EXTENSION:
            info["config"] = entry.get("extension")
    return info


def _last_line(text: str) -> str:
    return _one_line(_TIME.sub("", text.strip().rpartition("\n")[2]))


def _one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))[:300]


def _kill(process: subprocess.Popen[bytes]) -> None:
    """Kills the plugin and, if it leads a process group, whatever it started."""
    with suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    process.kill()


@atexit.register
def _kill_all() -> None:
    for process in _running.copy():
        _kill(process)
