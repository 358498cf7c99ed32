import difflib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import click
import yaml

from kubeferry.api.errors import BadInput, KubeferryError
from kubeferry.api.keys import HUB, Key, Object
from kubeferry.api.masking import mask, masked_pair, secret_values
from kubeferry.api.records import State
from kubeferry.cli.manifests import read_manifests
from kubeferry.cli.options import PLAN_SETTINGS, current_settings, setting_options
from kubeferry.clusters.hub import connect_hub
from kubeferry.engine.changes import Action, Change
from kubeferry.engine.drift import content
from kubeferry.engine.kinds import kind_of
from kubeferry.engine.preview import Preview, Previewer
from kubeferry.engine.view import View
from kubeferry.kube.client import Client
from kubeferry.kube.errors import KubeError, NamespaceNotFound

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command("diff")
@click.option("-f", "--filename", "files", multiple=True, help="Take this file as applied.")
@click.option("-n", "--namespace", help="For objects in the file that name none.")
@setting_options(PLAN_SETTINGS)
def command(files: tuple[str, ...], namespace: str | None) -> None:
    """Show what would change on each member, by server dry run.

    Exits 0 if nothing would, 1 if something would, and 2 on an error. A suspended cluster counts
    as resumed.
    """
    settings = current_settings()
    hub = connect_hub(settings)
    objects = [obj for path in files for obj in read_manifests(path)]
    pretended = dict(
        _as_applied(hub, obj, namespace or hub.kubeconfig.namespace) for obj in objects
    )
    view = View.load(hub, settings).pretending(pretended).resumed()
    previewer = Previewer(view)
    faults = [
        f"{ref}: {problem.message}"
        for ref, syncer in sorted(view.syncers.items())
        for problem in syncer.problems
    ]
    keys = {key.id: key for key in previewer.all_keys()}
    keys |= {key.id: key for key in pretended if not kind_of(key)}
    changed = False
    with ThreadPoolExecutor(8) as pool:
        for preview in pool.map(previewer.preview, sorted(keys.values())):
            changed |= _print(preview)
            faults += _faults(preview, previewer)
    faults += map(str, previewer.unreachable.values())
    for fault in faults[:-1]:
        click.echo(f"kubeferry: {fault}", err=True)
    if faults:
        raise KubeferryError(faults[-1])
    click.get_current_context().exit(int(changed))


def _as_applied(hub: Client, obj: Object, namespace: str) -> tuple[Key, Object]:
    served = hub.discovery.by_kind(obj["apiVersion"], obj["kind"])
    if served is None:
        raise BadInput(f"the hub has no kind {obj['kind']} in {obj['apiVersion']}")
    namespace = (obj["metadata"].get("namespace") or namespace) if served.namespaced else ""
    key = Key.of(HUB, served.gvr, {"metadata": obj["metadata"] | {"namespace": namespace}})
    try:
        return key, Previewer.as_applied(hub, key, obj)
    except NamespaceNotFound:
        raise BadInput(f"the hub has no namespace {namespace}; create it first") from None
    except KubeError as error:
        cause = mask(str(error), secret_values(obj))
        raise BadInput(f"the hub would refuse {obj['kind']} {key.path}: {cause}") from None


def _print(preview: Preview) -> bool:
    changes = [each for each in preview.results if each.change.action is not Action.NONE]
    for result in changes:
        address, change = result.address, result.change
        title = f"{address.cluster}: {address.gvr.type} {address.path} would be {change.action}"
        click.secho(title, bold=True)
        for line in _lines(change):
            click.secho(line, fg=_COLOURS.get(line[0]))
    return bool(changes)


def _lines(change: Change) -> Iterator[str]:
    sides = masked_pair(*(content(obj) if obj else {} for obj in (change.before, change.after)))
    before, after = (
        yaml.safe_dump(side, allow_unicode=True).splitlines() if side else [] for side in sides
    )
    yield from list(difflib.unified_diff(before, after, lineterm=""))[2:]


def _faults(preview: Preview, previewer: Previewer) -> Iterator[str]:
    for result in preview.results:
        address = result.address
        outcome = next(iter(result.outcomes.values()), None)
        if (
            outcome
            and outcome.state is State.FAILED
            and address.cluster not in previewer.unreachable
        ):
            yield f"{address.cluster}: {address.gvr.type} {address.path}: {outcome.message}"
