"""Reads kubeconfigs, and reduces one to the context in use."""

import base64
import os
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Self, cast

from kubeferry.core.documents import parse_documents, read_file
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Object
from kubeferry.kube.tunnel import Tunnel

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key")
_ADDRESS_FIELDS = ("server", "proxy-url", "tls-server-name")
_TEXT_FIELDS = (*_FILE_FIELDS, *_ADDRESS_FIELDS, "tokenFile", "cluster", "user", "namespace")
_SECTIONS = ("cluster", "user", "context")


@dataclass(frozen=True)
class Kubeconfig:
    """The cluster, user and namespace of one context, with a kubeconfig's field names."""

    cluster: Object
    user: Object = field(repr=False)
    namespace: str = "default"
    #: Whether it comes from a Secret on the hub. If so, its plugin never gets the terminal.
    is_stored: bool = field(default=False, compare=False)
    #: Set if the server is reached through an agent. It is not part of `document`.
    tunnel: Tunnel | None = field(default=None, compare=False)

    @property
    def server(self) -> str:
        return str(self.cluster["server"])

    @classmethod
    def find(cls, path: str = "", context: str = "") -> Self:
        """Finds the kubeconfig where kubectl would, and inlines its certificate files."""
        listed = [path] if path else os.environ.get("KUBECONFIG", "").split(os.pathsep)
        paths = [Path(each).expanduser() for each in [*filter(None, listed)] or ["~/.kube/config"]]
        found = [each for each in paths if each.exists()]
        if not found and not (path or context) and "KUBERNETES_SERVICE_HOST" in os.environ:
            return cls._in_cluster()
        if not found:
            raise BadInput(
                f"there is no kubeconfig at {', '.join(map(str, paths))}; "
                "name one with --kubeconfig or KUBECONFIG"
            )
        documents = [document for each in found for document in _load_file(each)]
        chosen = cls._choose(documents, context, ", ".join(map(str, found)))
        return cls(_inline(chosen.cluster), _inline(chosen.user), chosen.namespace)

    @classmethod
    def from_stored(cls, content: bytes, origin: str, exec_commands: Collection[str]) -> Self:
        chosen = cls._choose(_parse(content, origin), "", origin)
        chosen.check_storable(origin, exec_commands)
        return replace(chosen, is_stored=True)

    def check_storable(self, origin: str, exec_commands: Collection[str]) -> None:
        """Refuses a kubeconfig that is unsafe to store on the hub.

        Workers load it, so it must not read their files, run unlisted commands or skip TLS checks.
        """
        for name in ("auth-provider", "tokenFile", *_FILE_FIELDS):
            if name in self.user or name in self.cluster:
                raise BadInput(f"{origin} uses {name}; a stored kubeconfig must be self-contained")
        if self.cluster.get("insecure-skip-tls-verify") or not self.server.startswith("https://"):
            raise BadInput(
                f"{origin} does not verify its server; a stored kubeconfig needs an https:// "
                "address, without insecure-skip-tls-verify"
            )
        if "exec" in self.user:
            command = str((self.user["exec"] or {}).get("command"))
            if command not in exec_commands:
                raise BadInput(
                    f"{origin} runs {command!r}; allow that with KUBEFERRY_ALLOWED_EXEC_COMMANDS"
                )

    def document(self) -> Object:
        context = {"cluster": "default", "user": "default", "namespace": self.namespace}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "default", "cluster": self.cluster}],
            "users": [{"name": "default", "user": self.user}],
            "contexts": [{"name": "default", "context": context}],
            "current-context": "default",
        }

    @classmethod
    def _in_cluster(cls) -> Self:
        host = os.environ["KUBERNETES_SERVICE_HOST"]
        port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
        cluster = {
            "server": f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
            "certificate-authority": str(_SERVICE_ACCOUNT / "ca.crt"),
        }
        return cls(_inline(cluster), {"tokenFile": str(_SERVICE_ACCOUNT / "token")})

    @classmethod
    def _choose(cls, documents: list[Object], context: str, origin: str) -> Self:
        # As in kubectl, the first file to define a name wins.
        clusters, users, contexts = (
            {
                entry["name"]: entry.get(section) or {}
                for document in reversed(documents)
                for entry in document.get(f"{section}s") or ()
            }
            for section in _SECTIONS
        )
        currents = (document.get("current-context") for document in documents)
        name = context or next(filter(None, currents), "")
        if not name and len(contexts) == 1:
            (name,) = contexts
        if name not in contexts:
            problem = f"no context {name!r}" if name else "no current context"
            raise BadInput(
                f"{origin} has {problem}; it has: {', '.join(sorted(contexts)) or 'none'}"
            )
        chosen = contexts[name]
        cluster = clusters.get(chosen.get("cluster"), {})
        if not cluster.get("server"):
            raise BadInput(f"context {name!r} in {origin} names no cluster with a server")
        return cls(cluster, users.get(chosen.get("user"), {}), chosen.get("namespace") or "default")


def _parse(content: bytes, origin: str) -> list[Object]:
    """Returns the YAML documents. Each is treated as a separate kubeconfig file."""
    documents = parse_documents(content, origin)
    if not all(map(_is_kubeconfig, documents)):
        raise BadInput(f"{origin} is not a kubeconfig")
    return cast(list[Object], documents)


def _is_kubeconfig(document: object) -> bool:
    return (
        isinstance(document, dict)
        and document.get("kind") in (None, "Config")
        and isinstance(document.get("current-context") or "", str)
        and all(_is_section(document.get(f"{each}s") or [], each) for each in _SECTIONS)
    )


def _is_section(entries: object, section: str) -> bool:
    return isinstance(entries, list) and all(
        isinstance(entry, dict)
        and isinstance(entry.get("name"), str)
        and isinstance(values := entry.get(section) or {}, dict)
        and all(isinstance(values.get(name) or "", str) for name in _TEXT_FIELDS)
        and isinstance(plugin := values.get("exec") or {}, dict)
        and isinstance(plugin.get("command", ""), str)
        for entry in entries
    )


def _load_file(path: Path) -> list[Object]:
    """Parses a kubeconfig, and resolves its relative paths against the file's own folder."""
    documents, folder = _parse(read_file(path), str(path)), path.absolute().parent
    for document, section in product(documents, ("cluster", "user")):
        for entry in document.get(f"{section}s") or ():
            values = entry.get(section) or {}
            for name in (*_FILE_FIELDS, "tokenFile"):
                if values.get(name):
                    values[name] = str(folder / values[name])
            plugin = values.get("exec") or {}
            if os.sep in plugin.get("command", ""):
                plugin["command"] = str(folder / plugin["command"])
    return documents


def _inline(values: Object) -> Object:
    """Replaces each certificate or key path with the file's content, and drops empty fields."""
    inlined = {name: value for name, value in values.items() if value and name not in _FILE_FIELDS}
    for name in _FILE_FIELDS:
        if values.get(name) and f"{name}-data" not in inlined:
            inlined[f"{name}-data"] = base64.b64encode(read_file(Path(values[name]))).decode()
    return inlined
