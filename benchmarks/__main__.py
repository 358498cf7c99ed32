"""Measures kubeferry beside its baselines, on sandbox clusters: `python -m benchmarks`."""

import os
import platform

import click

from benchmarks.figures import Size
from benchmarks.scenarios import edits, fleet, large, policies, tenants, throughput, workers

SCENARIOS = {
    "throughput": throughput.measure,
    "edits": edits.measure,
    "large": large.measure,
    "policies": policies.measure,
    "workers": workers.measure,
    "fleet": fleet.measure,
    "tenants": tenants.measure,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(SCENARIOS)))
@click.option(
    "--scale", default=1.0, show_default=True, help="Multiplies every count and duration."
)
@click.option("--rounds", default=3, show_default=True, help="The sides alternate; medians count.")
def main(names: tuple[str, ...], scale: float, rounds: int) -> None:
    """Run the scenarios NAMES, or all of them."""
    click.echo(f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}")
    for name in names or SCENARIOS:
        click.secho(f"\n{name}", bold=True)
        for figure in SCENARIOS[name](Size(scale, rounds)):
            click.echo(f"  {figure}")


main()
