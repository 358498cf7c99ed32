from unittest.mock import patch

import pytest

from tests.support import objects
from tests.support.fleet import Fleet, key_of


@pytest.mark.parametrize(
    ("obj", "seconds"), [(objects.configmap("shop"), 10), (objects.crd("example.com"), 60)]
)
def test_only_a_write_of_a_crd_gets_longer_than_other_requests(obj, seconds):
    fleet = Fleet()
    client, key = fleet.snapshot().clients.of("eu"), key_of(obj, "eu")
    with patch.object(fleet.eu, "send", wraps=fleet.eu.send) as send:
        client.apply(key, obj)
        client.get(key)
    assert [call.args[2] for call in send.call_args_list] == [seconds, 10]
