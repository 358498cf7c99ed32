"""How a command reads the members: by itself with an admin's rights, or else through the server."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from kubeferry.apis.settings import Settings
from kubeferry.app import registry
from kubeferry.clusters.hub import connect_hub
from kubeferry.clusters.server_access import ServerUnusable
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import HUB, PODS, Key, Object
from kubeferry.engine.snapshot.loading import read_snapshot
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet.get import Form, Query
from kubeferry.fleet.logs import Lines
from kubeferry.fleet.members import Failures
from kubeferry.fleet.names import ObjectName
from kubeferry.kube.errors import Forbidden
from kubeferry.kube.log import LogOptions
from kubeferry.server.client import Server


@dataclass(frozen=True)
class ThroughServer:
    """Each method returns what the command would have found by itself."""

    server: Server
    #: That of the user's context.
    namespace: str

    def get(self, query: Query, form: Form, clusters: Sequence[str], failures: Failures) -> Object:
        asked = {"allNamespaces": query.all_namespaces, "selector": query.selector}
        asked |= {"cluster": clusters, "form": form}
        found: Object = self.server.get("/objects", self._naming(query.named) | asked)
        for entry in found.pop("failures"):
            failures.add(entry)
        return found

    def logs(
        self,
        named: ObjectName,
        options: LogOptions,
        clusters: Sequence[str],
        failures: Failures,
        on_lines: Callable[[Lines], None],
    ) -> None:
        asked = self._naming(named) | asdict(options) | {"cluster": clusters}
        for record in self.server.stream("/logs", asked):
            if log := record.get("log"):
                pod = Key(log["cluster"], PODS, log["namespace"], log["pod"])
                on_lines(Lines(pod, log["container"], log["lines"]))
            elif "failure" in record:
                failures.add(record["failure"])
            elif "error" in record:
                raise KubeferryError(record["error"]["message"])
            elif "end" in record:
                return
        raise KubeferryError("kubeferry's server stopped before the end of the logs")

    def trace(self, named: ObjectName, origin: str, with_unrelated: bool) -> Object:
        asked = self._naming(named) | {"from": origin, "all": with_unrelated}
        return dict(self.server.get("/trace", asked))

    def diff(
        self,
        objects: Sequence[Object],
        namespace: str | None,
        origin: str,
        policy: str | None,
        clusters: Sequence[str],
        ref: str | None,
    ) -> Object:
        if origin != HUB:
            raise BadInput("--from needs the right to read the Secrets in kubeferry-system")
        if policy is not None:
            namespace = ObjectName.parse([policy], namespace, "propagation/web").namespace
        asked: Object = {"objects": objects, "namespace": namespace or self.namespace}
        asked |= {"policy": policy or "", "clusters": clusters, "ref": ref or ""}
        asked |= {"allNamespaces": not namespace}
        return dict(self.server.post("/diff", asked))

    def render(
        self, objects: Sequence[Object], namespace: str | None, cluster: str
    ) -> tuple[list[Object], list[str]]:
        asked = {"objects": objects, "namespace": namespace or self.namespace, "cluster": cluster}
        found = self.server.post("/render", asked)
        return found["items"], found["notes"]

    def _naming(self, named: ObjectName) -> Object:
        namespace = named.namespace or self.namespace
        return {"type": named.kind, "name": named.name, "namespace": namespace}


def open_members(settings: Settings) -> Snapshot | ThroughServer:
    """An admin never needs the server, and makes no request to find it."""
    hub = connect_hub(settings)
    try:
        return read_snapshot(hub, settings, registry())
    except Forbidden as refusal:
        try:
            return ThroughServer(Server.find(hub, settings), hub.kubeconfig.namespace)
        except ServerUnusable as error:
            raise ServerUnusable(
                f"without an admin's rights this command needs kubeferry's server, but {error} "
                f"(the hub said: {refusal})"
            ) from None
