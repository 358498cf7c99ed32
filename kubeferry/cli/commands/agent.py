import click

from kubeferry.cli.options import current_settings, setting_options


@click.command("agent")
@click.option(
    "--secret",
    required=True,
    metavar="NAME",
    help="The Secret in kubeferry-system that the agent's manifest made.",
)
@setting_options(("log_level", "log_format"))
def command(secret: str) -> None:
    """Connect this cluster to a hub that cannot reach it.

    The manifest from `kubeferry join NAME --agent` runs this. It dials the hub's server, through
    HTTPS_PROXY if that is set, and relays the hub's requests to its own API server only.
    Outside a Pod, --kubeconfig and --context name this cluster, and not the hub.
    """
    from kubeferry.agent.process import run

    run(current_settings(), secret)
