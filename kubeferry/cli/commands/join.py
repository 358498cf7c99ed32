import click

from kubeferry.cli.options import HUB_SETTINGS, current_settings, setting_options
from kubeferry.cli.terminal import note
from kubeferry.core.errors import BadInput

_DAY_SECONDS = 24 * 3600


@click.command("join")
@click.argument("name")
@click.option(
    "--member-context",
    default="",
    help="A context with admin rights in the cluster. Required, unless --agent is given.",
)
@click.option(
    "--member-kubeconfig", default="", help="The kubeconfig with that context. Unset: the hub's."
)
@click.option(
    "--server", default="", metavar="URL", help="The cluster's address, as seen from the hub."
)
@click.option("--label", "labels", multiple=True, metavar="K=V", help="A label for placement.")
@click.option(
    "--role",
    type=click.Choice(["member", "peer", "tenant"], case_sensitive=False),
    default="member",
    show_default=True,
    help="A peer is another hub. A tenant is a control plane whose workloads run on a host.",
)
@click.option("--host", default="", metavar="CLUSTER", help="A tenant's host. Unset: the hub.")
@click.option("--use-credentials", is_flag=True, help="Store the context's own credentials.")
@click.option("--as", "known_as", default="", metavar="NAME", help="What a peer calls this hub.")
@click.option(
    "--hub-server", default="", metavar="URL", help="This hub's address, as seen from the peer."
)
@click.option(
    "--agent",
    is_flag=True,
    help="For a cluster that the hub cannot reach: print the manifest to apply there.",
)
@click.option("--image", default="", help="The agent's image. Unset: what the hub advertises.")
@click.option(
    "--join-token-seconds",
    type=click.IntRange(1, 365 * _DAY_SECONDS),
    help="How long the manifest's token is valid. Unset: one day.",
)
@setting_options((*HUB_SETTINGS, "token_seconds", "allowed_exec_commands"))
def command(
    name: str,
    member_context: str,
    member_kubeconfig: str,
    server: str,
    labels: tuple[str, ...],
    role: str,
    host: str,
    use_credentials: bool,
    known_as: str,
    hub_server: str,
    agent: bool,
    image: str,
    join_token_seconds: int | None,
) -> None:
    """Create an identity in a cluster, and register the cluster as NAME. Safe to repeat.

    With --agent, it needs no access to the cluster:

    \b
        kubeferry join edge --agent | kubectl --context edge apply -f -
    """
    from kubeferry.app import registry
    from kubeferry.clusters.hub import connect_hub, read_hub
    from kubeferry.clusters.join.joining import JoinRequest, join
    from kubeferry.clusters.peering.joining import join_peer
    from kubeferry.kube.kubeconfig import Kubeconfig
    from kubeferry.modes.tenants.setup import check_tenant, ensure_tenant

    settings = current_settings()
    for label in labels:
        if "=" not in label:
            raise BadInput(f"--label {label} has no value; write it as KEY=VALUE")
    if role == "peer" and use_credentials:
        raise BadInput("a peer gets an identity with few rights; leave out --use-credentials")
    if role != "peer" and (known_as or hub_server):
        raise BadInput("--as and --hub-server are for peers; add --role peer")
    if role != "tenant" and host:
        raise BadInput("--host is for tenants; add --role tenant")
    placement_labels = dict(label.split("=", 1) for label in labels)
    if agent:
        if member_context or member_kubeconfig or server or use_credentials:
            raise BadInput(
                "--agent uses no context of the cluster; leave out --member-context, "
                "--member-kubeconfig, --server and --use-credentials"
            )
        _join_with_agent(name, role, host, placement_labels, image, join_token_seconds)
        return
    if image or join_token_seconds:
        raise BadInput("--image and --join-token-seconds are for agents; add --agent")
    if not member_context:
        raise click.UsageError("Missing option '--member-context', or '--agent'.")
    request = JoinRequest(
        name,
        Kubeconfig.find(member_kubeconfig or settings.kubeconfig, member_context),
        member_context,
        placement_labels,
        server,
        use_credentials,
        member_kubeconfig,
    )
    hub = connect_hub(settings)
    if role == "peer":
        peer_id, known_as = join_peer(
            hub, settings, request, registry().kinds, known_as, hub_server
        )
        click.echo(
            f"{name} is joined as a peer, and calls this hub {known_as}. Its ID is {peer_id}."
        )
    elif role == "tenant":
        read_hub(hub)
        check_tenant(hub, name, host)
        tenant_id = join(hub, settings, request, "Tenant")
        host = ensure_tenant(hub, name, host)
        click.echo(f"{name} is joined as a tenant of {host}. Its ID is {tenant_id}.")
    else:
        click.echo(f"{name} is joined as a member. Its ID is {join(hub, settings, request)}.")


def _join_with_agent(
    name: str, role: str, host: str, labels: dict[str, str], image: str, seconds: int | None
) -> None:
    """Prints only the manifest on stdout."""
    from kubeferry.clusters.agents.joining import AgentRequest, join_with_agent
    from kubeferry.clusters.hub import connect_hub, read_hub
    from kubeferry.clusters.join.registration import Registration
    from kubeferry.core.documents import as_yaml
    from kubeferry.modes.tenants.setup import check_tenant, ensure_tenant

    if role == "peer":
        raise BadInput("peers must reach each other's API servers, so they cannot use --agent")
    settings = current_settings()
    hub = connect_hub(settings)
    read_hub(hub)
    if role == "tenant":
        check_tenant(hub, name, host)
    request = AgentRequest(role.capitalize(), labels, seconds or _DAY_SECONDS, image)
    manifest = join_with_agent(Registration(hub, settings, name), request)
    if role == "tenant":
        ensure_tenant(hub, name, host)
        note(f"set spec.apiServer of its Tenant to the URL at which Pods on the host reach {name}")
    click.echo(as_yaml(manifest.objects), nl=False)
    for warning in manifest.warnings:
        note(warning)
    note(f"{name} is registered; apply the manifest there before {manifest.expires}")
