import click

from kubeferry.cli.options import HUB_SETTINGS, current_settings, setting_options
from kubeferry.cli.output import output_option, print_table, reporting


@click.command("get")
@click.argument("words", metavar="TYPE [NAME]", nargs=-1, required=True)
@click.option("-n", "--namespace", help="The namespace on the members. Unset: the context's.")
@click.option("-A", "--all-namespaces", is_flag=True, help="List in every namespace.")
@click.option("-l", "--selector", default="", help="A label selector, as for kubectl.")
@click.option(
    "--cluster", "clusters", multiple=True, help="Ask only this cluster. It may be repeated."
)
@output_option
@setting_options((*HUB_SETTINGS, "request_timeout_seconds"))
def command(
    words: tuple[str, ...],
    namespace: str | None,
    all_namespaces: bool,
    selector: str,
    clusters: tuple[str, ...],
    output: str | None,
) -> None:
    """Show kubectl's table from every member, with a CLUSTER column. It works without Redis.

    Secrets' values are masked. If a member is unreachable, the rest is shown and it exits 1.
    """
    from kubeferry.app import load_snapshot
    from kubeferry.fleet.get import Listing, Query

    listing = Listing(as_table=not output)
    with reporting(output, listing.document) as failures:
        query = Query.parse(words, namespace, all_namespaces, selector)
        listing.read(load_snapshot(current_settings()), query, clusters, failures)
        if output:
            return
        if rows := listing.rows:
            # Members of different versions may have different columns.
            headings = list(dict.fromkeys(heading for _, row in rows for heading in row))
            cells = ([name, *(row.get(each, "") for each in headings)] for name, row in rows)
            print_table(["CLUSTER", *headings], cells)
        elif not failures.entries:
            click.echo("No objects were found.", err=True)
        if listing.without_type:
            click.echo(f"The type is not served on {', '.join(listing.without_type)}.", err=True)
