from dataclasses import asdict

import click

from kubeferry.cli.options import PLAN_SETTINGS, REDIS_SETTINGS, current_settings, setting_options
from kubeferry.cli.output import output_option, print_document
from kubeferry.cli.terminal import printable


@click.command("check")
@output_option
@setting_options((*PLAN_SETTINGS, *REDIS_SETTINGS, "allowed_exec_commands"))
def command(output: str | None) -> None:
    """Test the hub, the CRDs, Redis, the processes and each cluster's permissions.

    Prints a line for each check, with advice if it failed. Exits 1 if any check failed. Changes
    nothing. Run it with the same settings as the workers.
    """
    from kubeferry.fleet.check import FAILED, OK, SKIPPED, run

    colours, findings = {OK: "green", FAILED: "red", SKIPPED: "yellow"}, []
    for each in run(current_settings()):
        findings.append(each)
        if not output:
            result = click.style(f"{each.result:7}", fg=colours[each.result])
            click.echo(f"{result} {printable(f'{each.check}: {each.message}')}")
    if output:
        print_document([asdict(each) for each in findings], output)
    click.get_current_context().exit(1 if any(each.result == FAILED for each in findings) else 0)
