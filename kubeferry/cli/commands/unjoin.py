from contextlib import suppress
from functools import partial

import click

from kubeferry.cli.options import HUB_SETTINGS, current_settings, setting_options
from kubeferry.cli.output import timeout_option, wait
from kubeferry.cli.terminal import note, printable
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Key

_SHOWN = 20


@click.command("unjoin")
@click.argument("name")
@click.option(
    "--withdraw",
    is_flag=True,
    help="Drain it, and remove its copies or its Tenant, first. Needs a worker.",
)
@click.option(
    "--force",
    is_flag=True,
    help="Continue if the cluster cannot be reached, or its replicas fit nowhere else.",
)
@click.option("-y", "--yes", is_flag=True, help="Delete users' objects in a peering's namespaces.")
@click.option("--member-context", default="", help="A context with admin rights in the cluster.")
@click.option(
    "--member-kubeconfig", default="", help="The kubeconfig with that context. Unset: the hub's."
)
@timeout_option
@setting_options(HUB_SETTINGS)
def command(
    name: str,
    withdraw: bool,
    force: bool,
    yes: bool,
    member_context: str,
    member_kubeconfig: str,
    timeout: float,
) -> None:
    """Remove a cluster's registration and identity.

    A member's copies stay, unless --withdraw is given. A peer's copies are always deleted.
    """
    from kubeferry.clusters.hub import connect_hub, read_hub
    from kubeferry.clusters.join.registration import Registration
    from kubeferry.clusters.join.unjoining import UnjoinRequest, unjoin
    from kubeferry.clusters.peering.unjoining import unjoin_peer
    from kubeferry.fleet.drain import before_unjoin
    from kubeferry.kube.client import Client
    from kubeferry.kube.kubeconfig import Kubeconfig
    from kubeferry.modes.tenants.setup import delete_tenants, tenants_of

    settings = current_settings()
    kubeconfig = None
    if member_context or member_kubeconfig:
        kubeconfig = Kubeconfig.find(member_kubeconfig or settings.kubeconfig, member_context)
    hub = connect_hub(settings)
    read_hub(hub)
    registration = Registration(hub, settings, name)
    request = UnjoinRequest(withdraw, force, kubeconfig)

    def vacate(hub: Client, name: str) -> str:
        return before_unjoin(settings, name, force) or delete_tenants(hub, name)

    if registration.is_peer:
        warning = unjoin_peer(registration, request, partial(_confirm, yes))
    else:
        warning = unjoin(registration, request, partial(wait, timeout=timeout), vacate)
    if warning:
        note(warning)
    copies = "Its copies stay as they are."
    if withdraw or registration.is_peer:
        copies = "Its copies are pruned."
    elif registration.cluster and registration.cluster.leaving:
        copies = "Any copies that were not yet pruned stay."
    for tenant in tenants_of(hub, name):
        delete_command = f"kubectl delete tenant {tenant['metadata']['name']}"
        click.echo(f"Its workloads go on running on the host, until `{delete_command}`.")
    click.echo(f"{name} is unjoined." if warning else f"{name} is unjoined. {copies}")


def _confirm(yes: bool, objects: list[Key]) -> None:
    if yes:
        return
    click.echo(f"The peering's namespaces contain {len(objects)} objects that users created:")
    for key in objects[:_SHOWN]:
        click.echo(f"  {key.gvr.type} {printable(key.path)} on {key.cluster}")
    with suppress(click.Abort):
        if click.confirm("Delete them?"):
            return
    raise BadInput("nothing was changed; move those objects, or use --yes to delete them")
