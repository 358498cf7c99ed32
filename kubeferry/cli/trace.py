import click

from kubeferry.api.errors import BadInput
from kubeferry.api.keys import HUB
from kubeferry.cli.names import ObjectName, object_argument
from kubeferry.cli.options import PLAN_SETTINGS, current_settings, setting_options
from kubeferry.cli.output import output_option, print_document


@click.command("trace")
@object_argument()
@click.option("-n", "--namespace", help="The source's namespace. Unset: the context's.")
@click.option("--from", "origin", default=HUB, metavar="CLUSTER", help="The tenant it is in.")
@output_option
@setting_options((*PLAN_SETTINGS, "redis_url"))
def command(words: tuple[str, ...], namespace: str | None, origin: str, output: str | None) -> None:
    """Say why a source is, or is not, on each cluster, and how it stands there.

    Name it as for kubectl: deploy/web, Deployment/web, or deployments.apps web. Redis is needed
    only to say when a retry is due.
    """
    from kubeferry.cli.reports import trace
    from kubeferry.clusters.hub import connect_hub
    from kubeferry.engine.kinds import kind_of
    from kubeferry.engine.view import View

    named = ObjectName.parse(words, namespace, example="deployment/web")
    settings = current_settings()
    view = View.load(connect_hub(settings), settings)
    client = view.client_for(origin)
    key = named.key(origin, named.type_on(client), client.kubeconfig.namespace)
    if kind := kind_of(key):
        raise BadInput(f"a {kind.name} is not a source; see `kubeferry status`, or name a source")
    story = trace.read(view, key)
    if output:
        print_document(story, output)
    else:
        trace.show(view, story)
