import click

from kubeferry.cli.options import PLAN_SETTINGS, REDIS_SETTINGS, current_settings, setting_options
from kubeferry.cli.output import output_option


@click.command("check")
@output_option
@setting_options((*PLAN_SETTINGS, *REDIS_SETTINGS, "allowed_exec_commands"))
def command(output: str | None) -> None:
    """Test the hub, the CRDs, Redis, the processes and each cluster's permissions.

    Prints a line for each check, with advice if it failed. Exits 1 if any check failed. Changes
    nothing. Run it with the same settings as the workers.
    """
    from kubeferry.cli.reports import check

    failed = check.show(current_settings(), output)
    click.get_current_context().exit(1 if failed else 0)
