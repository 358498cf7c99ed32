import click

from kubeferry.api.keys import HUB, PODS, Key
from kubeferry.cli.names import kind_and_name
from kubeferry.cli.options import PLAN_SETTINGS, current_settings, setting_options
from kubeferry.cli.output import output_option, print_document, print_table
from kubeferry.clusters.hub import connect_hub
from kubeferry.engine.explain import explain
from kubeferry.engine.view import View


@click.command("trace")
@click.argument("source", metavar="KIND/NAME")
@click.option("-n", "--namespace", help="The source's namespace. Unset: the context's.")
@click.option("--from", "origin", default=HUB, metavar="CLUSTER", help="The tenant it is in.")
@output_option
@setting_options(PLAN_SETTINGS)
def command(source: str, namespace: str | None, origin: str, output: str | None) -> None:
    """Say why a source is, or is not, on each cluster, and how it stands there."""
    kind, name = kind_and_name(source, example="deployment/web")
    settings = current_settings()
    hub = connect_hub(settings)
    view = View.load(hub, settings)
    client = view.client_for(origin)
    served = client.discovery.by_name(kind)
    path = f"{namespace or client.kubeconfig.namespace}/{name}" if served.namespaced else name
    key = Key.parse(origin, served.gvr, path)
    story = explain(view, key)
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
    for cluster in story["clusters"]:
        if cluster["copy"] and cluster["state"] == "Synced":
            _say_where(key, Key.from_id(cluster["copy"], key.gvr.version))


def _say_where(source: Key, copy: Key) -> None:
    if copy.path != source.path:
        click.echo(f"\nOn {copy.cluster}, it is {copy.gvr.type} {copy.path}.")
    if copy.gvr.type == PODS.type:
        context = "" if copy.cluster == HUB else f"--context {copy.cluster} "
        click.echo(
            f"For logs and exec, go there: kubectl {context}-n {copy.namespace} logs {copy.name}"
        )
