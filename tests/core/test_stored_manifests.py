import base64
import gzip
import json
import tracemalloc

import pytest

from kubeferry.core.budget import MAX_OBJECTS, MAX_UNPACKED_BYTES, MAX_VALUES
from kubeferry.core.errors import BadInput
from kubeferry.core.manifests import read_stored

HEAD = "apiVersion: v1\nkind: ConfigMap\n"
A = HEAD + "metadata: {name: a}\n"
OBJECT = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}
JSON = json.dumps(OBJECT)


def encoded(content):
    return base64.b64encode(content.encode() if isinstance(content, str) else content).decode()


def read(**entries):
    data = {name: encoded(content) for name, content in entries.items()}
    return read_stored({"kind": "Secret", "data": data}, "Secret shop/app")


def test_each_object_comes_after_its_place():
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": [OBJECT, OBJECT]})
    store = {
        "kind": "ConfigMap",
        "data": {
            "b.yaml": f"---\n# empty\n---\n# Source\n{A}---\n\ufeff{A}",
            "off": "# switched off",
        },
        "binaryData": {"a.gz": encoded(gzip.compress(f"{JSON}\r\n\r\n{listed}".encode()))},
    }
    assert read_stored(store, "ConfigMap shop/app") == [
        ("entry a.gz of ConfigMap shop/app, line 1", OBJECT),
        ("entry a.gz of ConfigMap shop/app, line 3, item 1", OBJECT),
        ("entry a.gz of ConfigMap shop/app, line 3, item 2", OBJECT),
        ("entry b.yaml of ConfigMap shop/app, line 5", OBJECT),
        ("entry b.yaml of ConfigMap shop/app, line 9", OBJECT),
    ]


def test_what_a_template_left_blank_is_absent_or_empty():
    ((_, obj),) = read(app=HEAD + "metadata: {name: a, namespace: , labels: {k: }, annotations: }")
    assert obj["metadata"] == {"name": "a", "labels": {"k": ""}}


def test_a_store_without_objects_is_refused():
    with pytest.raises(BadInput, match="Secret shop/app has no data"):
        read()
    with pytest.raises(BadInput, match="Secret shop/app contains no objects in a, b"):
        read(a="#", b="# nothing\n---\n{apiVersion: v1, kind: List, items: []}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (A + "a: hunter2: b", ", line 4: not valid YAML"),
        (A + "a: 'hunter2\n\nb: c", ", line 4: not valid YAML"),
        (A + "hunter2\n\nb: c", ", line 4: not valid YAML"),
        (A + "a: *hunter2", ", line 4: an alias has no anchor"),
        (A.encode() + b"a: hunter2\xff", ", line 4: not UTF-8"),
        (f'{JSON}\n{JSON}\n{{"a": hunter2', ", line 3: not valid JSON"),
        ('{"a": "hunter2\\ud800"}', ", line 1: a string is not valid Unicode"),
        (gzip.compress(A.encode(), mtime=0)[:-4], ": the gzip data is damaged"),
        (A + "---\nhunter2", ", line 5: an object needs apiVersion"),
        (HEAD + "metadata: {generateName: hunter2}", ", line 1: an object needs"),
        (HEAD + "metadata: {name: hunter2/a}", ", line 1: metadata.name must be an object's"),
        (HEAD + "metadata: {name: ''}", ", line 1: metadata.name must be an object's"),
        (HEAD + "metadata: {name: 12}", ", line 1: metadata.name must be a string; quote"),
        (HEAD + "metadata: {name: a, namespace: no}", ", line 1: metadata.namespace must be a str"),
        (HEAD + "metadata: {name: a, namespace: hunter2_}", ", line 1: metadata.namespace must"),
        (HEAD + "metadata: {name: a, labels: [hunter2]}", ", line 1: metadata.labels must be"),
        (HEAD + "metadata: {name: a, annotations: {hunter2: 1}}", ", line 1: each value in"),
        (A.replace("v1", "a/hunter2/v1"), ", line 1: apiVersion must be"),
    ],
)
def test_an_unreadable_entry_is_named_and_never_quoted(content, message):
    with pytest.raises(BadInput) as raised:
        read(good=A, bad=content)
    assert str(raised.value).startswith(f"entry bad of Secret shop/app{message}")
    assert "hunter2" not in str(raised.value)


def test_the_unpacked_size_of_all_entries_is_limited():
    half = gzip.compress(JSON.encode().ljust(MAX_UNPACKED_BYTES // 2), 1)
    assert len(read(a=half, b=half)) == 2
    with pytest.raises(BadInput, match=r"entry c of .* more than 32 MiB"):
        read(a=half, b=half, c=A)


def test_a_gzip_bomb_is_not_unpacked():
    with pytest.raises(BadInput, match="more than 32 MiB"):
        read(bomb=gzip.compress(bytes(2**24)) * 60 + b"damage that is never reached")


def test_objects_are_limited():
    assert len(read(a=JSON * MAX_OBJECTS)) == MAX_OBJECTS
    with pytest.raises(BadInput, match=r"entry b of .* more than 10,000 objects"):
        read(a=JSON * MAX_OBJECTS, b=A)


@pytest.mark.parametrize(
    ("first", "repeat", "limit"),
    [
        ("[]", "[{}]", "2,000,000 keys and values"),
        ("{k: v}", "{{<<: [{}]}}", "2,000,000 keys and values"),
        ("x" * 10_000, "[{}]", "32 MiB"),
    ],
    ids=["lists", "merges", "strings"],
)
def test_aliases_that_multiply_are_refused(first, repeat, limit):
    levels = (f"a{n + 1}: &a{n + 1} {repeat.format(f'*a{n}, ' * 9)}\n" for n in range(30))
    with pytest.raises(BadInput, match=rf"line \d+: the input unpacks to more than {limit}"):
        read(bomb=f"{A}a0: &a0 {first}\n{''.join(levels)}")


def test_values_in_json_are_limited():
    with pytest.raises(BadInput, match="2,000,000 keys and values"):
        read(many="[" + "0," * MAX_VALUES + "0]")


@pytest.mark.parametrize(
    "content",
    [
        "",
        " \r\n",
        "\ufeff\n",
        "\n".encode("utf-16"),
        "---\n",
        "null\n",
        gzip.compress(b"", mtime=0),
    ],
)
def test_an_empty_entry_is_refused_beside_a_good_one(content):
    with pytest.raises(BadInput, match=r"^entry b of Secret shop/app is empty"):
        read(a=A, b=content)


@pytest.mark.parametrize("field", ["name", "generateName"])
def test_a_hook_is_read_only_if_a_release_runs_it(field):
    hook = HEAD + "metadata: {%s: %s-x, annotations: {helm.sh/hook: %s}}"
    entries = {each: hook % (field, each, each) for each in ("test", "pre-delete", "pre-install")}
    events = [obj["metadata"]["name"].partition("-x")[0] for _, obj in read(**entries)]
    assert events == ["pre-delete", "pre-install"]


def test_too_many_json_strings_are_refused_in_little_memory():
    many = gzip.compress(b"[" + b'"a", ' * (MAX_VALUES + 1) + b"0]", 1)
    tracemalloc.start()
    try:
        with pytest.raises(BadInput, match="2,000,000 keys and values"):
            read(many=many)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2 * MAX_UNPACKED_BYTES


def test_one_emoji_does_not_multiply_the_memory_that_yaml_needs():
    text = "# \N{ROCKET}\n" + f"---\n{A}data: {{a: {'x' * 100_000}}}\n" * 40
    store = {"kind": "ConfigMap", "data": {"app": text}}
    tracemalloc.start()
    try:
        assert len(read_stored(store, "shop/app")) == 40
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    # Checking the encoding needs one four-byte copy of the text, but parsing must make no more.
    assert peak < 8 * len(text)
