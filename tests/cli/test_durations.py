import click
import pytest
from click.testing import CliRunner

from kubeferry.cli.output import timeout_option


@click.command()
@timeout_option
def command(timeout):
    click.echo(timeout)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0", 0), ("2.5", 2.5), ("5s", 5), ("500ms", 0.5), ("1.5m", 90), ("1h30m", 5400)],
)
def test_a_timeout_is_in_seconds_or_has_units(text, seconds):
    assert float(CliRunner().invoke(command, [f"--timeout={text}"]).output) == seconds


@pytest.mark.parametrize("text", ["", "-1", "-5s", "5d", "1m30", "s", "nan"])
def test_any_other_timeout_is_refused_with_examples(text):
    result = CliRunner().invoke(command, [f"--timeout={text}"])
    assert result.exit_code == 2
    assert "such as 90, 90s or 1h30m" in result.output


def test_the_default_is_five_minutes():
    assert float(CliRunner().invoke(command).output) == 300
