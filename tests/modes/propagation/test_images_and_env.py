import pytest

from kubeferry.apis.remotecluster import Cluster
from kubeferry.core.errors import BadInput
from kubeferry.modes.propagation import overrides
from kubeferry.modes.propagation.types import PropagationSpec
from tests.support.objects import configmap, manifest, propagation

EU = Cluster({"metadata": {"name": "eu", "labels": {"region": "west", "odd": "A_B"}}})
DIGEST = "sha256:" + "ab" * 32
MIRROR = {"registry": "m.io"}


def spec(*entries, **more):
    return PropagationSpec.load(propagation("shop", overrides=list(entries), **more)["spec"])


def pod(*containers, **more):
    return manifest("v1", "Pod", "shop", "web", spec={"containers": list(containers), **more})


def apply(body, namespace=None, **override):
    return overrides.overridden(body, spec(override).overrides, EU, namespace)


def rewritten(image, *rewrites):
    return apply(pod({"image": image}), images=list(rewrites))["spec"]["containers"][0]["image"]


@pytest.mark.parametrize(
    ("image", "rewrite", "result"),
    [
        ("nginx", MIRROR, "m.io/library/nginx"),
        ("nginx:1.27", MIRROR, "m.io/library/nginx:1.27"),
        ("index.docker.io/nginx", MIRROR, "m.io/library/nginx"),
        ("shop/web:v1", MIRROR, "m.io/shop/web:v1"),
        ("auto", MIRROR, "auto"),
        ("auto", {"match": "docker.io/*", "tag": "2"}, "auto"),
        ("auto", {"match": "auto", "repository": "istio/proxyv2"}, "istio/proxyv2"),
        ("auto:1", MIRROR, "m.io/library/auto:1"),
        ("quay.io/web", MIRROR, "m.io/web"),
        ("localhost/web", MIRROR, "m.io/web"),
        ("localhost:5000", MIRROR, "m.io/library/localhost:5000"),
        ("[::1]:5000/a/b:c", MIRROR, "m.io/a/b:c"),
        (f"host:5000/a/b:v1@{DIGEST}", MIRROR, f"m.io/a/b:v1@{DIGEST}"),
        (f"nginx@{DIGEST}", {"registry": "m:80/hub"}, f"m:80/hub/library/nginx@{DIGEST}"),
        ("host:5000/web", {"tag": "v2"}, "host:5000/web:v2"),
        ("nginx:1", {"tag": "2"}, "nginx:2"),
        (f"nginx:1@{DIGEST}", {"tag": "1"}, f"nginx:1@{DIGEST}"),
        (f"nginx:1@{DIGEST}", {"tag": "2", "digest": ""}, "nginx:2"),
        ("nginx:1", {"digest": DIGEST}, f"nginx:1@{DIGEST}"),
        ("quay.io/a/b:1", {"repository": "c"}, "quay.io/c:1"),
        ("nginx:1", MIRROR | {"repository": "web"}, "m.io/web:1"),
        (
            "a/b",
            {"registry": "${cluster.labels.region}.io", "tag": "${cluster.name}"},
            "west.io/a/b:eu",
        ),
        ("eu.io/b", {"match": "${cluster.name}.io/*", "tag": "2"}, "eu.io/b:2"),
        ("us.io/b", {"match": "${cluster.name}.io/*", "tag": "2"}, "us.io/b"),
    ],
)
def test_only_the_named_parts_of_an_image_change(image, rewrite, result):
    assert rewritten(image, rewrite) == result


@pytest.mark.parametrize(
    ("glob", "image", "matches"),
    [
        ("nginx", "docker.io/library/nginx:1", True),
        ("docker.io/*", "nginx", True),
        ("docker.io/nginx", "nginx", True),
        ("*/frontend", f"gcr.io/a/b/frontend:1@{DIGEST}", True),
        ("host:5000/*", "host:5000/web:1", True),
        ("*/frontend", "gcr.io/frontend-next", False),
        ("nginx", "quay.io/nginx", False),
        ("docker.io/*", "localhost/web", False),
    ],
)
def test_match(glob, image, matches):
    assert (rewritten(image, {"match": glob, "tag": "new", "digest": ""}) != image) == matches


def test_a_rewrite_sees_the_result_of_those_before_it():
    assert rewritten("a/b", MIRROR, {"match": "m.io/*", "tag": "2"}) == "m.io/a/b:2"


@pytest.mark.parametrize(
    ("api_version", "kind", "path"),
    [
        ("v1", "Pod", "spec"),
        ("v1", "PodTemplate", "template/spec"),
        ("apps/v1", "StatefulSet", "spec/template/spec"),
        ("batch/v1", "CronJob", "spec/jobTemplate/spec/template/spec"),
        ("argoproj.io/v1alpha1", "Rollout", "spec/template/spec"),
    ],
)
def test_every_image_of_a_pod_template_is_rewritten_and_traced(api_version, kind, path):
    def workload(image):
        content = {
            "containers": [{"image": image}, {"name": "without-an-image"}],
            "initContainers": [{"image": image}],
            "volumes": [{"image": {"reference": image}}, {"emptyDir": {}}],
        }
        for field in reversed(path.split("/")):
            content = {field: content}
        return manifest(api_version, kind, "shop", "web", **content)

    assert apply(workload("a/b"), images=[MIRROR]) == workload("m.io/a/b")
    (override,) = spec({"images": [MIRROR]}).overrides
    assert sorted(overrides.touched(override, workload("a/b"))) == [
        f"/{path}/containers/0/image",
        f"/{path}/initContainers/0/image",
        f"/{path}/volumes/0/image/reference",
    ]


@pytest.mark.parametrize("content", [None, {"template": "text"}, {"template": {"spec": {}}}])
def test_an_object_without_containers_is_left_alone_even_if_a_label_is_missing(content):
    body, missing = configmap("shop", spec=content), "${cluster.labels.missing}"
    assert apply(body, images=[{"tag": missing}]) == body
    assert apply(body, env=[{"name": "A", "value": missing}]) == body


@pytest.mark.parametrize(
    ("rewrite", "message"),
    [
        ({"match": "a"}, "set at least one of"),
        ({"match": "nginx:1.27", "tag": "2"}, "without its tag"),
        ({"match": "a/b:*", "tag": "2"}, "without its tag"),
        ({"registry": "https://m.io"}, "registry must be a host"),
        ({"registry": ""}, "registry must be a host"),
        ({"registry": "mirror"}, "needs a dot or a port"),
        ({"repository": "m.io/web"}, "put that in registry"),
        ({"repository": "web:1"}, "repository must be"),
        ({"tag": "a/b"}, "tag must be"),
        ({"digest": "sha256:short"}, "digest must be"),
        ({"tag": "${cluster.id}"}, "is not a variable"),
    ],
)
def test_a_mistake_in_images_shows_without_a_source(rewrite, message):
    (fault,) = overrides.faults(spec({"images": [rewrite]}))
    assert fault.startswith("spec.overrides[0]")
    assert message in fault


def test_a_new_tag_is_refused_if_a_digest_would_keep_the_old_image_running():
    with pytest.raises(BadInput, match="a tag has no effect on an image with a digest"):
        rewritten(f"nginx:1@{DIGEST}", {"tag": "2"})


def test_a_label_that_makes_an_invalid_image_fails_on_that_cluster():
    rewrite = {"repository": "${cluster.labels.odd}"}
    assert not list(overrides.faults(spec({"images": [rewrite]})))
    with pytest.raises(BadInput, match=r"images\[0\]: repository must be .* not 'A_B'"):
        rewritten("web", rewrite)


SET, OTHER = {"name": "A", "value": "west"}, {"name": "B", "value": "$(A)"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, [SET]),
        ([OTHER], [OTHER, SET]),
        ([{"name": "A", "valueFrom": {"fieldRef": {}}}, OTHER], [SET, OTHER]),
        ([{"name": "A"}, OTHER, {"name": "A", "value": "last"}], [SET, OTHER, SET]),
    ],
)
def test_env_replaces_in_place_or_appends(before, after):
    variable = {"name": "A", "value": "${cluster.labels.region}"}
    assert apply(pod({"env": before}), env=[variable]) == pod({"env": after})


def test_env_is_set_in_every_container_or_in_those_named():
    body = pod({"name": "a"}, {"name": "b"}, initContainers=[{"name": "c"}])
    assert apply(body, env=[SET, OTHER | {"containers": ["b", "elsewhere"]}]) == pod(
        {"name": "a", "env": [SET]},
        {"name": "b", "env": [SET, OTHER]},
        initContainers=[{"name": "c", "env": [SET]}],
    )


def test_the_namespace_is_a_variable_only_where_one_is_given():
    variable = {"name": "A", "value": "${cluster.namespace}"}
    assert apply(pod({}), "west", env=[variable]) == pod({"env": [SET]})
    with pytest.raises(BadInput, match="targetNamespaces"):
        apply(pod({}), env=[variable])
    assert list(overrides.faults(spec({"env": [variable]})))
    assert not list(overrides.faults(spec({"env": [variable]}), allow_namespace=True))


@pytest.mark.parametrize(
    ("override", "path", "warns"),
    [
        ({"images": [MIRROR]}, "/spec/template/spec/containers/0/image", True),
        ({"images": [MIRROR]}, "/spec/template", True),
        ({"images": [MIRROR]}, "/spec/template/spec/containers/0/env", False),
        ({"env": [SET]}, "/spec/template/spec/containers/0/env", True),
        ({"env": [SET]}, "/spec/replicas", False),
    ],
)
def test_a_change_to_an_ignored_field_gets_a_warning(override, path, warns):
    assert len(list(overrides.warnings(spec(override, ignoreFields=[{"paths": [path]}])))) == warns
