import json

import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from kubeferry.kube.transport import encode


@given(st.text(st.characters(codec="utf-8")))
@example("\x7f \x85 \u2028 \ufeff \U0001f600")
def test_any_text_means_the_same_as_json_and_as_yaml(text):
    body = {"data": text}
    assert json.loads(encode(body)) == yaml.safe_load(encode(body)) == body
