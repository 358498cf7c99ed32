import click

from kubeferry.cli.names import ObjectName, object_argument
from kubeferry.cli.options import PLAN_SETTINGS, current_settings, setting_options
from kubeferry.cli.output import output_option, printing
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import HUB, Object


@click.command("trace")
@object_argument()
@click.option("-n", "--namespace", help="The source's namespace. Unset: the context's.")
@click.option(
    "--from", "origin", default=HUB, metavar="CLUSTER", help="The tenant that the source is in."
)
@click.option("--all", "with_unrelated", is_flag=True, help="Also show unrelated policies.")
@output_option
@setting_options((*PLAN_SETTINGS, "redis_url"))
def command(
    words: tuple[str, ...],
    namespace: str | None,
    origin: str,
    with_unrelated: bool,
    output: str | None,
) -> None:
    """Say why a source is, or is not, on each cluster, and how it stands there.

    Name it as for kubectl: deploy/web, Deployment/web, or deployments.apps web. Redis is needed
    only to say when a retry is due.
    """
    from kubeferry.app import load_snapshot
    from kubeferry.cli.reports import trace

    story: Object = {}
    with printing(output, story):
        named = ObjectName.parse(words, namespace, example="deployment/web")
        snapshot = load_snapshot(current_settings())
        client = snapshot.clients.of(origin)
        stored = (it for each in snapshot.syncers.values() for it in each.declared.types)
        key = named.key(origin, named.type_on(client, stored), client.kubeconfig.namespace)
        if kind := snapshot.registry.kind_of(key):
            raise BadInput(
                f"a {kind.name} is not a source; see `kubeferry status`, or name a source"
            )
        story |= trace.read(snapshot, key, with_unrelated)
    if not output:
        trace.show(snapshot, story)
