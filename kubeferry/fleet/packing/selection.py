"""Chooses the objects to pack: those that Helm would install, each once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from kubeferry.core import helm
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Object
from kubeferry.fleet.packing.objects import Identity, in_namespace, names

_RUN_TO_COMPLETION = {("batch", "Job"), ("", "Pod")}


@dataclass
class Input:
    #: Each object after its place, such as `app.yaml, line 12`.
    located: list[tuple[str, Object]] = field(default_factory=list)
    #: Whether Helm rendered every file.
    is_from_helm: bool = True


def select(given: Input, namespace: str, note: Callable[[str], None]) -> list[Object]:
    """Returns the objects, sorted by identity. `note` is told of whatever is left out."""
    for line in _hook_notes([obj for _, obj in given.located]):
        note(line)
    placed = [(where, obj) for where, obj in given.located if helm.is_placed(obj)]
    if not placed:
        raise BadInput("the input contains only Helm hooks that are left out")
    chosen: dict[Identity, tuple[str, Object]] = {}
    # Of two objects with one identity, the cluster keeps the one that Helm writes last.
    for where, obj in sorted(placed, key=lambda each: helm.install_order(each[1])):
        identity = Identity.of(obj, namespace)
        earlier_where, earlier = chosen.get(identity, (where, obj))
        chosen[identity] = where, obj
        if _content(earlier, namespace) == _content(obj, namespace):
            continue
        twice = f"{names([obj])} is given twice: in {earlier_where} and in {where}"
        hooks = [each for each in (earlier, obj) if helm.hook_events(each)]
        if len(hooks) == 2 and (identity.group, identity.kind) in _RUN_TO_COMPLETION:
            # Helm runs both hooks, so neither replaces the other.
            name = helm.generated_name(f"{identity.name}-", earlier)
            renamed = earlier | {"metadata": earlier["metadata"] | {"name": name}}
            chosen[identity._replace(name=name)] = earlier_where, renamed
            note(f"{twice}; kept both hooks, and named the first {name}")
        elif hooks or given.is_from_helm:
            note(f"{twice}; they differ, so kept the second, which Helm would write last")
        else:
            raise BadInput(f"{twice}; they differ, so remove one")
    return [chosen[identity][1] for identity in sorted(chosen)]


def _content(obj: Object, namespace: str) -> Object:
    """Returns the object without the annotations that say when Helm runs it."""
    metadata = in_namespace(obj, namespace)["metadata"]
    annotations = metadata.get("annotations", {})
    kept = {name: value for name, value in annotations.items() if not name.startswith(helm.HOOK)}
    return obj | {"metadata": metadata | {"annotations": kept}}


def _hook_notes(objects: Sequence[Object]) -> Iterator[str]:
    hooks = [obj for obj in objects if helm.hook_events(obj)]
    if tests := [obj for obj in hooks if helm.is_test(obj)]:
        yield f"left out Helm's test hooks: {names(tests)}"
    if others := [obj for obj in hooks if not helm.is_placed(obj) and not helm.is_test(obj)]:
        yield f"left out Helm hooks that must not run at an install or upgrade: {names(others)}"
    if kept := [obj for obj in hooks if helm.is_placed(obj)]:
        yield (
            "kept Helm's install and upgrade hooks as ordinary objects, which are placed along "
            f"with the rest and stay: {names(kept)}"
        )
