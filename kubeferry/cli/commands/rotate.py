from functools import partial

import click

from kubeferry.cli.options import HUB_SETTINGS, current_settings, setting_options
from kubeferry.cli.output import timeout_option, wait
from kubeferry.cli.terminal import note
from kubeferry.core.errors import BadInput


@click.command("rotate")
@click.argument("name")
@click.option(
    "--member-context",
    default="",
    help="A context with admin rights in the cluster. Unset: the one that `join` used, or the "
    "cluster's agent.",
)
@click.option(
    "--member-kubeconfig", default="", help="The kubeconfig with that context. Unset: the hub's."
)
@click.option(
    "--this-hub-only",
    is_flag=True,
    help="Replace only a peer's token for this hub. Needs no rights on the peer.",
)
@timeout_option
@setting_options((*HUB_SETTINGS, "token_seconds"))
def command(
    name: str, member_context: str, member_kubeconfig: str, this_hub_only: bool, timeout: float
) -> None:
    """Give a cluster new credentials, and revoke all earlier ones. Safe to repeat.

    Succeeds once the cluster refuses the old token and accepts the new one, after about 10 s.
    """
    from kubeferry.clusters.agents.record import AgentRecord
    from kubeferry.clusters.agents.rotating import rotate_agent
    from kubeferry.clusters.hub import connect_hub, read_hub
    from kubeferry.clusters.join.registration import Registration
    from kubeferry.clusters.join.rotating import rotate
    from kubeferry.clusters.peering.rotating import rotate_on_this_hub, rotate_peer
    from kubeferry.kube.kubeconfig import Kubeconfig

    settings = current_settings()
    kubeconfig = None
    if member_context or member_kubeconfig:
        kubeconfig = Kubeconfig.find(member_kubeconfig or settings.kubeconfig, member_context)
    hub = connect_hub(settings)
    read_hub(hub)
    registration = Registration(hub, settings, name)
    is_peer = registration.cluster and registration.cluster.is_peer
    agent = AgentRecord(registration.secret or {})
    waiting = partial(wait, timeout=timeout)
    if this_hub_only and not is_peer:
        raise BadInput(f"--this-hub-only is for peers, and this hub has no peer {name!r}")
    if this_hub_only:
        rotate_on_this_hub(registration, waiting)
        click.echo(
            f"This hub refuses {name}'s earlier tokens. {name} gets a new one at its next ping."
        )
        note(
            f"this hub's token for {name} and the hand-over key stay valid; "
            "to replace those, rotate with admin rights on both hubs"
        )
    elif is_peer:
        rotate_peer(registration, kubeconfig, waiting)
        click.echo(f"{name} and this hub have new tokens, and both refuse the earlier ones.")
    elif agent.exists and not agent.has_direct_credentials:
        rotate_agent(registration, kubeconfig, waiting)
        click.echo(f"{name} has a new token and its agent a new key. The earlier ones are refused.")
    else:
        rotate(registration, kubeconfig, waiting)
        click.echo(f"{name} has a new token, and refuses the earlier ones.")
