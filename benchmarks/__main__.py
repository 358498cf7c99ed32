"""First-sync rate and the delay of one edit, beside a direct writer: `python -m benchmarks`."""

import os
import platform
from statistics import median, quantiles

import click

from benchmarks.bench import MEMBERS, Bench
from kubeferry.cli.output import print_table
from kubeferry.sandbox.sandbox import ClusterPlan, Sandbox


@click.command()
@click.option("--sources", default=1000, show_default=True, help="ConfigMaps of 1 KiB.")
@click.option("--edits", default=100, show_default=True, help="Edits timed in each round.")
@click.option("--rounds", default=3, show_default=True, help="Rounds; the two sides alternate.")
def main(sources: int, edits: int, rounds: int) -> None:
    rates: tuple[list[float], list[float]] = [], []
    delays: tuple[list[float], list[float]] = [], []
    with Sandbox([ClusterPlan(name) for name in ("hub", *MEMBERS)]) as sandbox:
        bench = Bench(sandbox)
        for number in range(rounds):
            click.echo(f"Round {number + 1} of {rounds}...", err=True)
            direct, ferried = f"direct-{number}", f"ferried-{number}"
            rates[0].append(bench.direct_rate(direct, sources))
            rates[1].append(bench.first_sync_rate(ferried, sources))
            delays[0].extend(bench.edit_delays(MEMBERS[0], direct, edits))
            delays[1].extend(bench.edit_delays("hub", ferried, edits))
    figures = {
        "first sync, copies/s": [median(each) for each in rates],
        "one edit, p50 ms": [median(each) for each in delays],
        "one edit, p99 ms": [quantiles(each, n=100, method="inclusive")[98] for each in delays],
    }
    click.echo(
        f"{sources} sources, {len(MEMBERS)} members, {os.cpu_count()} {platform.machine()} cores"
    )
    print_table(
        ["FIGURE", "DIRECT", "KUBEFERRY", "RATIO"],
        ([name, f"{a:.1f}", f"{b:.1f}", f"{b / a:.2f}"] for name, (a, b) in figures.items()),
    )


main()
