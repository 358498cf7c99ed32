import click

from kubeferry.cli.names import object_argument
from kubeferry.cli.options import HUB_SETTINGS, current_settings, setting_options
from kubeferry.cli.output import output_option, print_table, printing, timeout_option
from kubeferry.cli.terminal import one_line


@click.command("prune")
@object_argument()
@click.option("-n", "--namespace", help="The policy's namespace. Unset: the context's.")
@click.option("--dry-run", is_flag=True, help="List the held copies, and confirm nothing.")
@timeout_option
@output_option
@setting_options(HUB_SETTINGS)
def command(
    words: tuple[str, ...], namespace: str | None, dry_run: bool, timeout: float, output: str | None
) -> None:
    """Confirm the deletions that are held for one policy, and wait until the hold has ended.

    It needs only `get` and `patch` on that policy.
    """
    from kubeferry.cli.holds import Hold

    document: dict[str, object] = {}
    with printing(output, document):
        hold = Hold(current_settings(), words, namespace)
        document |= {"policy": hold.policy.ref, "held": hold.copies, "confirmed": False}
        if hold.copies and not output:
            print_table(("CLUSTER", "KIND", "NAME", "REASON"), hold.rows())
        if not hold.is_held:
            outcome = f"Nothing is held for {hold.policy.ref}."
        elif dry_run:
            outcome = hold.policy.ready.message
        else:
            hold.confirm(timeout)
            document["confirmed"] = True
            hold.wait_for_end(timeout)
            outcome = f"The deletions are confirmed, and {hold.policy.ref} is no longer held."
        if not output:
            click.echo(one_line(outcome))
