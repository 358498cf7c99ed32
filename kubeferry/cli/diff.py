import click

from kubeferry.api.keys import HUB
from kubeferry.cli.options import PLAN_SETTINGS, current_settings, setting_options


@click.command("diff")
@click.option(
    "-f",
    "--filename",
    "files",
    multiple=True,
    type=click.Path(allow_dash=True, readable=False),
    help="Take this file, or this folder's files, as applied. - is standard input.",
)
@click.option("-n", "--namespace", help="For objects in the file that name none.")
@click.option("--from", "origin", default=HUB, metavar="CLUSTER", help="The tenant they are for.")
@setting_options(PLAN_SETTINGS)
def command(files: tuple[str, ...], namespace: str | None, origin: str) -> None:
    """Show what would change on each member, by server dry run.

    Exits 0 if nothing would, 1 if something would, and 2 on an error. A suspended cluster counts
    as resumed.
    """
    from kubeferry.cli.manifests import read_manifests
    from kubeferry.cli.reports import diff
    from kubeferry.clusters.hub import connect_hub
    from kubeferry.engine.pretence import as_applied
    from kubeferry.engine.view import View

    settings = current_settings()
    objects = [obj for path in files for obj in read_manifests(path)]
    view = View.load(connect_hub(settings), settings)
    pretended = as_applied(view, origin, objects, namespace)
    changed = diff.show(view.pretending(pretended).resumed(), pretended)
    click.get_current_context().exit(int(changed))
