import click

from kubeferry.cli.options import setting_options
from kubeferry.cli.output import output_option, print_table, printing
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Object

_PATH = click.Path(allow_dash=True, readable=False)
_COLUMNS = ("kind", "namespace", "name", "health", "message")


@click.command("health")
@click.option(
    "-f",
    "--filename",
    "paths",
    multiple=True,
    required=True,
    type=_PATH,
    help="A file or folder of objects. - is standard input. It may be repeated.",
)
@click.option("--rules", type=_PATH, help="A file with a policy, or the hub's ConfigMap of rules.")
@output_option
@setting_options(())
def command(paths: tuple[str, ...], rules: str | None, output: str | None) -> None:
    """Assess the objects in a file, such as the output of kubectl get -o yaml.

    It needs no cluster, so it does not look at a workload's Pods. It exits with 0 whatever the
    objects' health, unless the input is bad.
    """
    from kubeferry.cli.manifests import read_input
    from kubeferry.fleet.health import report, rules_in

    document: Object = {}
    with printing(output, document):
        if rules == "-" and "-" in paths:
            raise BadInput("-f and --rules cannot both read standard input")
        chosen = rules_in([] if rules is None else read_input([rules]).located)
        located = read_input(paths, recursive=True).located
        document["objects"] = [report(obj, chosen) for _, obj in located]
    if not output:
        rows = ([each[name] for name in _COLUMNS] for each in document["objects"])
        print_table([name.upper() for name in _COLUMNS], rows)
