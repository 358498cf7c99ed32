import click

from kubeferry.api.errors import BadInput
from kubeferry.cli.options import HUB_SETTINGS, current_settings, setting_options
from kubeferry.clusters.hub import connect_hub
from kubeferry.clusters.joining import Joining, join
from kubeferry.kube.kubeconfig import Kubeconfig


@click.command("join")
@click.argument("name")
@click.option("--member-context", required=True, help="A context with admin rights in the member.")
@click.option("--member-kubeconfig", default="", help="Its kubeconfig. Unset: the hub's.")
@click.option("--server", default="", metavar="URL", help="Its address as the hub reaches it.")
@click.option("--label", "labels", multiple=True, metavar="K=V", help="A label for placement.")
@click.option("--role", type=click.Choice(["member"], case_sensitive=False), default="member")
@click.option("--use-credentials", is_flag=True, help="Store the context's own credentials.")
@setting_options((*HUB_SETTINGS, "token_seconds", "allowed_exec_commands"))
def command(
    name: str,
    member_context: str,
    member_kubeconfig: str,
    server: str,
    labels: tuple[str, ...],
    role: str,
    use_credentials: bool,
) -> None:
    """Make an identity in a cluster, and register it as NAME. It can be repeated."""
    settings = current_settings()
    for label in labels:
        if "=" not in label:
            raise BadInput(f"--label {label} has no value; write it as KEY=VALUE")
    kubeconfig = Kubeconfig.find(member_kubeconfig or settings.kubeconfig, member_context)
    pairs = dict(label.split("=", 1) for label in labels)
    request = Joining(name, kubeconfig, member_context, pairs, server, use_credentials)
    member_id = join(connect_hub(settings), settings, request)
    click.echo(f"{name} is joined as a {role}. Its ID is {member_id}.")
