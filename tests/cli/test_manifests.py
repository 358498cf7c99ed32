import json

import pytest
import yaml

from kubeferry.api.errors import BadInput
from kubeferry.cli.manifests import read_manifests
from tests.support.objects import configmap

BOTH = [configmap("shop", "a", {"k": "é"}), configmap("shop", "b")]
AS_YAML = yaml.safe_dump_all(BOTH, allow_unicode=True)
AS_LIST = {"apiVersion": "v1", "kind": "List", "items": BOTH}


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
    ],
)
def test_a_file_is_read_as_people_save_it(read, content):
    assert read(content) == BOTH


def test_dates_and_numeric_keys_are_strings_as_in_kubectl(read):
    text = b"{apiVersion: v1, kind: A, metadata: {name: a}, data: {80: 2024-01-02, sign: =}}"
    assert read(text)[0]["data"] == {"80": "2024-01-02", "sign": "="}


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"", "holds no objects"),
        (b"id: 123456789012345678901234", "quote it"),
        (b"kind: A", "metadata.name"),
        (b"a: b\nc: d: e", "at line 2$"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, named):
    with pytest.raises(BadInput, match=named):
        read(content)
