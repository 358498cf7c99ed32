import click

from kubeferry.api.errors import BadInput
from kubeferry.api.keys import HUB, Key
from kubeferry.cli.options import PLAN_SETTINGS, current_settings, setting_options
from kubeferry.cli.output import output_option, print_document, print_table
from kubeferry.clusters.hub import connect_hub
from kubeferry.engine.explain import explain
from kubeferry.engine.view import View


@click.command("trace")
@click.argument("source", metavar="KIND/NAME")
@click.option("-n", "--namespace", help="The source's namespace. Unset: the context's.")
@output_option
@setting_options(PLAN_SETTINGS)
def command(source: str, namespace: str | None, output: str | None) -> None:
    """Say why a source is, or is not, on each cluster, and how it stands there."""
    kind, _, name = source.partition("/")
    if not kind or not name or "/" in name:
        raise BadInput(f"{source!r} does not name an object; write it as deployment/web")
    settings = current_settings()
    hub = connect_hub(settings)
    view, served = View.load(hub, settings), hub.discovery.by_name(kind)
    path = f"{namespace or hub.kubeconfig.namespace}/{name}" if served.namespaced else name
    story = explain(view, Key.parse(HUB, served.gvr, path))
    if output:
        print_document(story, output)
        return
    click.echo(f"{story['key']} {'exists' if story['exists'] else 'does not exist'}.")
    for policy in story["policies"]:
        click.echo(f"{policy['name']}: {policy['message']}")
    if not story["policies"]:
        click.echo("No policy selects it.")
    if story["clusters"]:
        click.echo()
        columns = ("name", "state", "policy", "message")
        rows = ([cluster[column] for column in columns] for cluster in story["clusters"])
        print_table(["CLUSTER", "STATE", "POLICY", "WHY"], rows)
