import socket
import subprocess
import sys

import pytest
from click.testing import CliRunner

from kubeferry.cli.main import VERBS, kubeferry
from kubeferry.core.ports import free_port


def run(*words):
    return CliRunner().invoke(kubeferry, words)


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_has_help(verb):
    assert f"Usage: kubeferry {verb}" in run(verb, "--help").stdout


def test_help_imports_nothing_that_is_slow_to_load():
    script = f"""
import sys
from kubeferry.cli.main import kubeferry
for words in ([], *([verb] for verb in {list(VERBS)})):
    kubeferry([*words, "--help"], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, check=True, text=True
    )
    loaded = set(done.stderr.split())
    assert "kubeferry.cli.commands.trace" in loaded
    assert not loaded & {"celery", "cryptography", "kubernetes", "redis", "rich", "urllib3", "yaml"}


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("su", ["suspend"]),
        ("status --wai", ["--wait"]),
        ("kubefed e", ["enable"]),
        ("resume r", []),
    ],
)
def test_completion_needs_no_hub(tmp_path, line, offered):
    environment = {
        "_KUBEFERRY_COMPLETE": "bash_complete",
        "COMP_WORDS": f"kubeferry {line}",
        "COMP_CWORD": str(len(line.split())),
        "KUBEFERRY_KUBECONFIG": f"{tmp_path}/none",
    }
    result = CliRunner(env=environment).invoke(kubeferry)
    assert (result.exit_code, result.output.split()) == (0, [f"plain,{each}" for each in offered])


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_has_a_script(shell):
    assert f"_KUBEFERRY_COMPLETE={shell}_complete" in run("completion", shell).stdout


def test_check_goes_on_after_a_failure_and_skips_what_depends_on_it(tmp_path):
    away = f"--redis-url=redis://:hunter2@127.0.0.1:{free_port()}"
    result = run("check", f"--kubeconfig={tmp_path}/none", away)
    assert result.exit_code == 1
    assert [line.partition(":")[0].split() for line in result.stdout.splitlines()] == [
        ["failed", "hub"],
        ["skipped", "CRDs"],
        ["failed", "Redis"],
        ["skipped", "worker"],
        ["skipped", "watch"],
        ["skipped", "clusters"],
    ]
    assert "check KUBEFERRY_REDIS_URL" in result.stdout
    assert "hunter2" not in result.output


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
