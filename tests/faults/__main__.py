"""The long run: many seeds on one rig."""

import shutil
import tempfile
import time
from pathlib import Path

import click

from tests.faults.faults import FAULTS
from tests.faults.migrations import MigrationTrial
from tests.faults.rig import running_rig
from tests.faults.trial import Trial

BY_NAME = {fault.name: fault for fault in FAULTS}


@click.command()
@click.option("--seed", default=1, show_default=True, help="The first seed.")
@click.option("--count", type=click.IntRange(1), default=20, show_default=True, help="How many.")
@click.option(
    "--fault",
    "names",
    type=click.Choice(list(BY_NAME)),
    multiple=True,
    help="Strike with these, in place of those that a seed draws.",
)
@click.option("--migrations", is_flag=True, help="Release one chart for each seed, side by side.")
def main(seed, count, names, migrations):
    """Run the fault suite, and stop at the first seed that fails."""
    seeds, faults = range(seed, seed + count), [BY_NAME[name] for name in names]
    with running_rig() as rig:
        if migrations:
            click.echo(f"{MigrationTrial(rig, seeds, faults).run()} migrations ran, each once.")
        else:
            for each in seeds:
                _run(rig, each, faults)
    click.echo(f"{count} of {count} seeds passed.")


def _run(rig, seed, faults):
    trial, started = Trial(rig, seed, faults), time.monotonic()
    try:
        result = trial.run()
    except Exception:
        kept = Path(tempfile.mkdtemp(prefix=f"kubeferry-seed-{seed}-"))
        for pattern in ("*.log", "*.audit"):
            for path in rig.sandbox.folder.glob(pattern):
                shutil.copy(path, kept)
        click.echo("\n".join([f"seed {seed} failed; its logs are in {kept}", *sorted(trial.diary)]))
        raise
    click.echo(
        f"seed {seed}: passed in {time.monotonic() - started:.0f} s, "
        f"in sync after {result.recovery_seconds:.1f} s; {result.source_writes} writes to sources, "
        f"{result.copy_changes} to copies, {result.late_writes} late; "
        f"{result.passed_waits} waits passed, {result.prunes} prunes; "
        + ", ".join(f"{count} {what}" for what, count in result.tally.items())
    )
    click.echo("\n".join(f"  {entry}" for entry in sorted(trial.diary)))


main(prog_name="scripts/faults")
