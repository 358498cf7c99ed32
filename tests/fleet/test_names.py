import pytest

from kubeferry.core.errors import BadInput
from kubeferry.fleet.names import ObjectName


@pytest.mark.parametrize(
    ("words", "flag"), [("deploy/web", "shop"), ("deploy web", "shop"), ("deploy/shop/web", None)]
)
def test_an_object_is_named_as_for_kubectl_or_as_status_prints_it(words, flag):
    assert ObjectName.parse(words.split(), flag, "") == ObjectName("deploy", "shop", "web")


@pytest.mark.parametrize("words", ["web", "deploy/", "/web", "cm/a cm/b", "cm a b", "a/b/c/d"])
def test_anything_but_one_object_is_refused(words):
    with pytest.raises(BadInput, match="write it as cm/conf"):
        ObjectName.parse(words.split(), None, "cm/conf")


def test_two_namespaces_are_refused():
    with pytest.raises(BadInput, match="is not in namespace other"):
        ObjectName.parse(["deploy/shop/web"], "other", "")
