"""Which watches there should be, and keeping this process's share of them running."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kubeferry.api.keys import CONFIGMAPS, HUB, SYSTEM_NAMESPACE
from kubeferry.api.selectors import Scope
from kubeferry.engine.copies import copies_scope, recorded_scopes
from kubeferry.engine.view import CREDENTIALS, View, source_scopes
from kubeferry.intake.base import Intake
from kubeferry.intake.control import CredentialsIntake, KindIntake
from kubeferry.intake.copies import CopyIntake
from kubeferry.intake.inputs import InputIntake, input_scopes
from kubeferry.intake.services import Services
from kubeferry.intake.sources import SourceIntake
from kubeferry.queue.producers import Share
from scheduler.reflector import Reflector


@dataclass(frozen=True)
class Assignment:
    intake: type[Intake]
    scope: Scope
    #: Whatever else must start the watch afresh when it changes.
    stamp: object


def wanted_watches(view: View) -> dict[str, Assignment]:
    def named() -> Iterator[tuple[str, type[Intake], Scope]]:
        hub_config = Scope(HUB, CONFIGMAPS, SYSTEM_NAMESPACE)
        yield from (("kind", KindIntake, scope) for scope in view.kinds.values())
        yield from (("credentials", CredentialsIntake, each) for each in (CREDENTIALS, hub_config))
        yield from (("sources", SourceIntake, scope) for scope in source_scopes(view))
        yield from (("inputs", InputIntake, scope) for scope in input_scopes(view))
        for cluster, gvr in recorded_scopes(view):
            yield "copies", CopyIntake, copies_scope(view, cluster, gvr)

    return {
        f"{scope.cluster} {scope.gvr.type} ({role}) {scope.fields}".rstrip(): Assignment(
            intake, scope, (_connection(view, scope.cluster), view.follows_status(scope.gvr))
        )
        for role, intake, scope in named()
    }


def _connection(view: View, name: str) -> object:
    if name == HUB:
        return None
    cluster = view.clusters[name]
    secret = cluster.spec.secret_ref
    return cluster.id, secret, view.secret_versions.get(secret.name)


class Watches:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._running: dict[str, tuple[Assignment, Reflector]] = {}
        self._epoch = ""

    def keep(self, wanted: Mapping[str, Assignment], share: Share) -> None:
        if share.epoch != self._epoch:
            self.stop()
            self._epoch = share.epoch
        mine = {name: each for name, each in wanted.items() if share.includes(name)}
        for name, (assignment, reflector) in list(self._running.items()):
            if mine.get(name) != assignment:
                reflector.stop()
                del self._running[name]
        for name in mine.keys() - self._running.keys():
            intake = mine[name].intake(self._services, mine[name].scope)
            self._running[name] = mine[name], Reflector(name, intake)

    def stop(self) -> None:
        for _, reflector in self._running.values():
            reflector.stop()
        self._running.clear()
