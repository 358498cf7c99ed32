import copy

import pytest

from kubeferry.api.errors import BadInput
from kubeferry.api.keys import CONFIGMAPS, Key
from kubeferry.api.propagation import PropagationSpec
from kubeferry.api.remotecluster import Cluster
from kubeferry.syncers.portable import portable
from kubeferry.syncers.propagation import overrides, variables
from tests.support.objects import configmap, propagation, replace_op, secret

EU = Cluster({"metadata": {"name": "eu", "labels": {"a.io/zone": "z1", "echo": "${cluster.name}"}}})


def spec(*entries, **more):
    return PropagationSpec.load(propagation("shop", overrides=list(entries), **more)["spec"])


def apply(*entries, source=None):
    body = portable(Key("hub", CONFIGMAPS, "shop", "conf"), source or configmap("shop"))
    untouched = copy.deepcopy(body)
    patched = overrides.overridden(body, spec(*entries).overrides, EU)
    assert body == untouched, "other clusters get the same body"
    return patched


@pytest.mark.parametrize(
    ("typed", "expanded"),
    [
        ("${cluster.name}-${cluster.labels.a.io/zone}", "eu-z1"),
        ("$${cluster.name}", "${cluster.name}"),
        ("${HOME} $HOME $$ ${} $(A)", "${HOME} $HOME $$ ${} $(A)"),
        ("${cluster.labels.echo}", "${cluster.name}"),
        ([{"k": "${cluster.name}"}, 1, None], [{"k": "eu"}, 1, None]),
    ],
)
def test_variables(typed, expanded):
    assert variables.expand(typed, EU) == expanded


@pytest.mark.parametrize(
    "typed",
    ["${cluster}", "${cluster.id}", "${cluster.labels.}", "${source.name}", "${cluster.name"],
)
def test_any_other_cluster_or_source_variable_is_an_error(typed):
    with pytest.raises(BadInput, match="is not a variable"):
        variables.check(typed)


@pytest.mark.parametrize(
    "override",
    [
        {"jsonPatch": [replace_op("/kind", "Secret")]},
        {"jsonPatch": [replace_op("/metadata", {"name": "conf"})]},
        {"jsonPatch": [{"op": "remove", "path": "/metadata"}]},
        {"jsonPatch": [{"op": "move", "from": "/metadata/namespace", "path": "/data/ns"}]},
        {"jsonPatch": [{"op": "copy", "from": "/data/k", "path": "/metadata/name"}]},
        {"mergePatch": {"metadata": {"labels": {"kubeferry.dev/hub": "other"}}}},
        {"mergePatch": {"metadata": {"uid": "u"}}},
    ],
)
def test_no_override_changes_what_a_copy_is(override):
    with pytest.raises(BadInput, match="cannot be overridden"):
        apply(override)


def test_errors_name_the_path_and_no_value():
    test = {"op": "test", "path": "/data/k", "value": "guess"}
    deep = {"op": "add", "path": "/data/a/b", "value": "x"}
    for operation in (test, deep):
        with pytest.raises(BadInput, match=operation["path"]) as caught:
            apply({"jsonPatch": [operation]}, source=configmap("shop", data={"k": "hunter2"}))
        assert "hunter2" not in str(caught.value)


def test_copy_operations_cannot_multiply_an_object_without_bound():
    doubling = [{"op": "copy", "from": "/data", "path": f"/data/c{n}"} for n in range(100)]
    with pytest.raises(BadInput, match="larger than 3 MiB"):
        apply({"jsonPatch": doubling})


def test_a_merge_patch_replaces_lists_whole_and_deletes_by_null():
    source = configmap("shop", spec={"list": [1, 2], "gone": 1, "kept": 1})
    patched = apply({"mergePatch": {"spec": {"list": [3], "gone": None}}}, source=source)
    assert patched["spec"] == {"list": [3], "kept": 1}


def test_string_data_becomes_data():
    patched = apply({"mergePatch": {"stringData": {"k": "${cluster.name}"}}}, source=secret("shop"))
    assert (patched["data"], "stringData" in patched) == ({"k": "ZXU="}, False)


@pytest.mark.parametrize(
    ("override", "warns"),
    [
        ({"jsonPatch": [replace_op("/spec/replicas", 1)]}, True),
        ({"jsonPatch": [replace_op("/spec", {})]}, True),
        ({"mergePatch": {"spec": {"replicas": 1}}}, True),
        ({"mergePatch": {"spec": {"replicasHistory": 1}}}, False),
        ({"mergePatch": {"spec": {"replicas": 1}}, "target": {"kind": "StatefulSet"}}, False),
    ],
)
def test_an_override_of_an_ignored_field_gets_a_warning(override, warns):
    ignored = [{"target": {"kind": "Deployment"}, "paths": ["/spec/replicas"]}]
    assert len(list(overrides.warnings(spec(override, ignoreFields=ignored)))) == warns
