import socket

import pytest
from click.testing import CliRunner

from kubeferry.cli.main import VERBS, kubeferry


def run(*words):
    return CliRunner().invoke(kubeferry, words)


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_has_help(verb):
    assert f"Usage: kubeferry {verb}" in run(verb, "--help").stdout


@pytest.mark.parametrize(("verb", "code"), [("status", 1), ("worker", 1), ("diff", 2)])
def test_a_missing_kubeconfig_is_one_line_wherever_the_flag_stands(tmp_path, verb, code):
    flag = f"--kubeconfig={tmp_path}/none"
    for result in (run(verb, flag), run(flag, verb)):
        assert (result.exit_code, len(result.stderr.splitlines())) == (code, 1)
        assert f"there is no kubeconfig at {tmp_path}/none" in result.stderr


def test_flower_needs_a_password_off_loopback():
    assert "KUBEFERRY_FLOWER_BASIC_AUTH" in run("flower", "--flower-address=0.0.0.0:5555").stderr


def test_flower_says_when_its_port_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("flower", f"--flower-address=127.0.0.1:{taken.getsockname()[1]}")
    assert "Address already in use" in result.stderr


def test_a_sandbox_never_takes_or_deletes_a_folder_that_holds_other_things(tmp_path):
    (tmp_path / "mine").touch()
    assert "is not empty" in run("sandbox", "up", f"--dir={tmp_path}").stderr
    assert "No sandbox is up" in run("sandbox", "down", f"--dir={tmp_path}").stdout
    assert (tmp_path / "mine").exists()
