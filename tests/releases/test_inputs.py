from kubeferry.apis.remotecluster import Cluster
from kubeferry.modes.propagation.inputs import Inputs
from kubeferry.modes.propagation.types.overrides import Override
from tests.support import objects


def effect_of(**override):
    return Inputs([Override.load(override)]).effect_on(Cluster(objects.remote_cluster("eu")))


def test_the_effect_of_an_override_depends_on_its_values_and_not_their_order():
    patch = {"a": 1, "b": None}
    assert effect_of(mergePatch=patch) == effect_of(mergePatch={"b": None, "a": 1})
    assert effect_of(mergePatch=patch) != effect_of(mergePatch={"a": 1})
    assert effect_of(images=[{"tag": ""}]) != effect_of(images=[{"digest": ""}])
