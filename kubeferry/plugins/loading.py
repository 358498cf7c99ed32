"""Loads the modes and the rules for kinds that other packages register as entry points."""

import re
from collections.abc import Callable, Sequence
from importlib.metadata import EntryPoint, entry_points

from kubeferry.apis import marks
from kubeferry.apis.crds import crd
from kubeferry.apis.pruning import PrunedSpec
from kubeferry.apis.remotecluster import REMOTE_CLUSTER
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import DNS_NAME, Object
from kubeferry.kinds.rules import RULES, Rules, is_custom
from kubeferry.plugins.guard import PluginFailed, blaming
from kubeferry.plugins.registry import Plugin
from kubeferry.sdk.mode import KindRules, Mode
from kubeferry.sdk.syncer import Syncer

MODES_GROUP, KINDS_GROUP = "kubeferry.modes", "kubeferry.kinds"


def load(built_in: Sequence[Mode]) -> tuple[list[Mode], list[Plugin]]:
    """Returns the plug-ins' modes, and every plug-in. Also adds their rules to the table."""
    modes: list[Mode] = []
    plugins = [_try("kind", each, _add_rules) for each in _find(KINDS_GROUP)]
    for each in _find(MODES_GROUP):
        plugins.append(_try("mode", each, lambda it: modes.append(_mode(it, [*built_in, *modes]))))
    return modes, plugins


def _find(group: str) -> list[EntryPoint]:
    """Returns the entry points sorted, so that every process resolves conflicts in the same way."""
    return sorted(entry_points(group=group), key=lambda each: (each.name, each.value))


def _try(what: str, entry: EntryPoint, use: Callable[[EntryPoint], None]) -> Plugin:
    package = f" ({entry.dist.name} {entry.dist.version})" if entry.dist else ""
    name = f"{what} {entry.name}{package}"
    try:
        use(entry)
    except (Exception, SystemExit) as error:
        cause = error if isinstance(error, KubeferryError) else f"{type(error).__name__}: {error}"
        return Plugin(name, " ".join(str(cause).split()))
    return Plugin(name)


def _mode(entry: EntryPoint, earlier: Sequence[Mode]) -> Mode:
    mode = entry.load()
    if not (isinstance(mode, Mode) and issubclass(mode.syncer, Syncer)):
        raise BadInput(f"{entry.value} is not a kubeferry.sdk.Mode with a Syncer")
    taken = [REMOTE_CLUSTER, *(kind for each in earlier for kind in each.kinds)]
    for kind in mode.kinds:
        is_ours = f".{kind.gvr.group}".endswith((f".{marks.DOMAIN}", ".kubefed.io"))
        if not kind.plugin_gvr or is_ours or not is_custom(kind.gvr):
            raise BadInput(f"{kind.name} needs an API group of the plug-in's own")
        if any(kind.name == each.name or kind.gvr.type == each.gvr.type for each in taken):
            raise BadInput(f"the kind {kind.name} is taken")
        if not re.fullmatch("[A-Z][A-Za-z0-9]*", kind.name) or not issubclass(
            kind.spec, PrunedSpec
        ):
            raise BadInput(f"{kind.name} needs a name such as Archive, and a kubeferry.sdk.Spec")
        crd(kind)
        taken.append(kind)
    return mode


def _add_rules(entry: EntryPoint) -> None:
    name = entry.name
    if "." not in name or not re.fullmatch(DNS_NAME, name):
        raise BadInput("its name must be a type's, such as widgets.example.com")
    if name in RULES:
        raise BadInput(f"{name} has rules already")

    def refuse(_: Object) -> None:
        raise PluginFailed(
            f"the plug-in with the rules for {name} did not load; run `kubeferry check`"
        )

    # Without its rules, a copy could get fields that it must not have, or be deleted with its data.
    RULES[name] = Rules(adjust=refuse, holds_data=True, orphan_reflected=True)
    given = entry.load()
    if not isinstance(given, KindRules):
        raise BadInput(f"{entry.value} is not a kubeferry.sdk.KindRules")

    def reflect(body: Object) -> Object | None:
        with blaming(f"the rule `reflect` for {name}"):
            return given.reflect(body) if given.reflect else body

    RULES[name] = Rules(
        drop=given.local_fields,
        retained_fields=given.retained_fields,
        holds_data=given.holds_data,
        pod_spec=given.pod_spec,
        health=given.health,
        reflect=reflect,
        orphan_reflected=given.orphan_reflected,
    )
