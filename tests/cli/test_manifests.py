import json
import os
import resource
import subprocess

import pytest
import yaml

from kubeferry.cli.manifests import read_manifests
from kubeferry.core.errors import BadInput
from tests.support.installation import KUBEFERRY, clean_environment
from tests.support.objects import configmap

BOTH = [configmap("shop", "a", {"k": "é"}), configmap("shop", "b")]
AS_YAML = yaml.safe_dump_all(BOTH, allow_unicode=True)
AS_LIST = {"apiVersion": "v1", "kind": "List", "items": BOTH}
AS_SERVED = AS_LIST | {
    "kind": "ConfigMapList",
    "items": [{name: each[name] for name in ("metadata", "data")} for each in BOTH],
}


@pytest.fixture
def read(tmp_path):
    def reading(content):
        (tmp_path / "file").write_bytes(content)
        return read_manifests(str(tmp_path / "file"))

    return reading


@pytest.mark.parametrize(
    "content",
    [
        AS_YAML.replace("\n", "\r\n").encode("utf-8-sig"),
        AS_YAML.encode("utf-16"),
        f"---\n# nothing\n---\n{AS_YAML}---\n".encode(),
        yaml.safe_dump(AS_LIST).encode(),
        json.dumps(AS_LIST, indent="\t").encode("utf-8-sig"),
        f"{AS_YAML}---\n{{apiVersion: v1, kind: List, items: null}}".encode(),
        json.dumps(AS_SERVED).encode(),
        "\n".join(map(json.dumps, BOTH)).encode("utf-16"),
    ],
)
def test_a_file_is_read_as_people_save_it(read, content):
    assert read(content) == BOTH


def test_a_folder_gives_its_manifests_in_order(tmp_path):
    (tmp_path / "b.json").write_text(json.dumps(BOTH[1]))
    (tmp_path / "a.yml").write_text(yaml.safe_dump(BOTH[0]))
    (tmp_path / "README.md").write_text("not: a: manifest")
    assert read_manifests(str(tmp_path)) == BOTH


def test_dates_and_numeric_keys_are_strings_as_in_kubectl(read):
    text = b"{apiVersion: v1, kind: A, metadata: {name: a}, data: {80: 2024-01-02, sign: =}}"
    assert read(text)[0]["data"] == {"80": "2024-01-02", "sign": "="}


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"", "file is empty"),
        (b"# nothing", "file contains no objects"),
        (b"id: .inf", "quote the value"),
        (b"kind: A", "metadata.name"),
        (
            f"{AS_YAML}---\n{{kind: List, items: [a]}}".encode(),
            r"line \d+, item 1: an object needs",
        ),
        (b"a: b\nc: d: e", "file, line 2: not valid YAML$"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, named):
    with pytest.raises(BadInput, match=named):
        read(content)


@pytest.mark.parametrize("content", ["", "\n"])
def test_an_empty_file_in_a_folder_is_refused_by_name(tmp_path, content):
    (tmp_path / "a.yaml").write_text(AS_YAML)
    (tmp_path / "b.yaml").write_text(content)
    with pytest.raises(BadInput, match=r"b\.yaml is empty"):
        read_manifests(str(tmp_path))


def test_a_template_that_helm_renders_as_a_comment_is_no_error(tmp_path):
    (tmp_path / "a.yaml").write_text(AS_YAML)
    (tmp_path / "b.yaml").write_text("---\n# Source: app/templates/b.yaml\n# A licence\n")
    assert read_manifests(str(tmp_path)) == BOTH


def test_a_folder_that_cannot_be_read_is_refused_by_name(tmp_path, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied", str(path))

    # File modes would not stop root.
    monkeypatch.setattr(os, "scandir", refuse)
    with pytest.raises(BadInput, match=f"cannot read {tmp_path}: Permission denied"):
        read_manifests(str(tmp_path))


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("pack app --print -f -", "standard input"),
        ("pack app --print -f huge.yaml", "huge.yaml"),
        ("diff -f .", "huge.yaml"),
        ("get pods --kubeconfig huge.yaml", "huge.yaml"),
    ],
)
def test_3_gb_are_refused_without_being_read(tmp_path, words, named):
    with (tmp_path / "huge.yaml").open("w+b") as sparse:
        sparse.truncate(3 * 10**9)
        done = subprocess.run(
            [*KUBEFERRY, *words.split()],
            stdin=sparse,
            cwd=tmp_path,
            env=clean_environment(),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29)),
            capture_output=True,
            text=True,
        )
    assert done.stderr == f"kubeferry: {named} is larger than the limit of 32 MiB\n"
