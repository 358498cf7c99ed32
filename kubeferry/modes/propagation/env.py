"""The `env` override, which sets a variable in a Pod template's containers."""

from collections.abc import Iterator

from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Object
from kubeferry.modes.propagation.containers import containers
from kubeferry.modes.propagation.types.overrides import EnvVar


def apply(body: Object, variable: EnvVar) -> None:
    """Sets the variable. An existing one keeps its position, as `$(NAME)` depends on order."""
    # The API server drops an empty value, so writing one would look like drift.
    entry = {"name": variable.name} | ({"value": variable.value} if variable.value else {})
    for pointer, container in _chosen(body, variable):
        present = container.get("env") or []
        if not (isinstance(present, list) and all(isinstance(each, dict) for each in present)):
            raise BadInput(f"{pointer}/env is not a list of variables")
        updated = [dict(entry) if each.get("name") == variable.name else each for each in present]
        container["env"] = updated if entry in updated else [*updated, dict(entry)]


def touched(body: Object, variable: EnvVar) -> Iterator[str]:
    return (f"{pointer}/env" for pointer, _ in _chosen(body, variable))


def _chosen(body: Object, variable: EnvVar) -> Iterator[tuple[str, Object]]:
    for pointer, container in containers(body):
        if not variable.containers or container.get("name") in variable.containers:
            yield pointer, container
