import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeferry.apis.settings import Settings
from kubeferry.state.broker import create_app
from kubeferry.telemetry.redaction import container_values, mask, masked_pair, secret_values
from tests.support.objects import configmap, container, deployment, secret


@given(st.text(st.characters(codec="utf-8", exclude_characters="*"), min_size=4))
def test_no_spelling_of_a_secrets_value_survives(value):
    source = secret("shop", values={"k": value})
    for spelling in (value, source["data"]["k"], json.dumps(value, ensure_ascii=False)[1:-1]):
        assert spelling not in mask(f"[{spelling}]", secret_values(source))


def test_a_short_value_is_masked_without_ruining_the_words_around_it():
    hidden = secret_values(secret("shop", values={"k": "a"}), configmap("shop", data={"k": "bad"}))
    assert mask('bad value "a"', hidden) == 'bad value "***"'


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("at redis://user:p@ss@redis:6379/0", "at redis://***@redis:6379/0"),
        ("Authorization: Bearer abc.def-123456", "Authorization: Bearer ***"),
        ("token eyJhbGciOi.eyJzdWIi.c2ln expired", "token *** expired"),
        ("-----BEGIN EC PRIVATE KEY-----\nabc\n-----END EC PRIVATE KEY-----!", "***!"),
    ],
)
def test_credentials_are_masked_by_their_shape(text, masked):
    assert mask(text) == masked


def test_a_diff_shows_which_values_differ_and_not_how():
    before = secret("shop", values={"same": "1", "changed": "2"})
    after = secret("shop", values={"same": "1", "changed": "3", "new": "4"})
    assert [side["data"] for side in masked_pair(before, after)] == [
        {"same": "***", "changed": "*** (before)"},
        {"same": "***", "changed": "*** (after)", "new": "***"},
    ]


def test_a_value_is_still_found_after_a_credential_in_it_was_masked():
    value = "db=https://user:pass@db token=hunter2"
    assert mask(mask(f"[{value}]"), [value]) == "[***]"


@pytest.mark.parametrize("data", ["k:hunter2", ["hunter2"], {"k": {"password": "hunter2"}}])
def test_a_federated_secret_is_masked_whatever_its_shape(data):
    patch = {"clusterName": "eu", "clusterOverrides": [{"path": "/data", "value": data}]}
    for spec in ({"template": {"data": data}}, {"overrides": [patch]}):
        source = {"apiVersion": "types.kubefed.io/v1beta1", "kind": "FederatedSecret", "spec": spec}
        assert "hunter2" not in mask("got &{k:hunter2}", secret_values(source))


@pytest.mark.parametrize(
    "url",
    [
        "redis://:s3cr3t@127.0.0.1/0",
        "rediss://user:s3cr3t@127.0.0.1/0",
        "sentinel://:s3cr3t@127.0.0.1:1/0;sentinel://:s3cr3t@127.0.0.1:2/0",
        "sentinels://:s3cr3t@127.0.0.1:1/0?ssl_password=s3cr3t;sentinels://127.0.0.1:2/0",
    ],
)
def test_the_configuration_that_a_worker_shows_in_flower_has_no_password(url):
    app = create_app(Settings(redis_url=url, redis_sentinel_password="s3cr3t"))
    shown = str(app.conf.table()) + mask(url)
    assert "127.0.0.1" in shown
    assert "s3cr3t" not in shown


def test_a_containers_values_may_be_passwords_unless_they_are_short_or_name_something():
    values = {"PASSWORD": "hunter2", "LEVEL": "debug", "CONFIG": "settings", "APP": "checkout"}
    web = container(
        env=[{"name": name, "value": value} for name, value in values.items()],
        envFrom=[{"configMapRef": {"name": "settings"}}],
        args=["--token=s3cr3t"],
    )
    found = container_values(deployment("shop", "checkout", [web]))
    assert found == {"hunter2", "--token=s3cr3t", "s3cr3t"}
