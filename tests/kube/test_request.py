import json

import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from kubeferry.kube.request import HttpRequest, encode_as_yaml


@given(st.text(st.characters(codec="utf-8")))
@example("\x7f \x85 \u2028 \ufeff \U0001f600")
def test_any_text_means_the_same_as_json_and_as_yaml(text):
    body = {"data": text}
    assert json.loads(encode_as_yaml(body)) == yaml.safe_load(encode_as_yaml(body)) == body


@given(st.text('k":\\\x85é', min_size=1, max_size=4), st.integers(150, 1100))
def test_a_key_of_any_length_survives_yaml(part, times):
    text = part * times
    body = {"first": text, text: [text, {text: 1}]}
    assert yaml.safe_load(encode_as_yaml(body)) == body


def test_other_bodies_stay_json():
    body = {"k" * 1100: 1}
    assert json.loads(HttpRequest.build("PUT", "/", body=body).body) == body
