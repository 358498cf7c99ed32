"""What kubeferry relies on in other libraries, although they do not promise it.

Each test names the code that relies on it. If one fails after an upgrade, change that code.
"""

import fakeredis
import orjson
import pytest
from celery.bin.celery import celery
from redbeat import RedBeatScheduler

from kubeferry.apis.settings import Settings
from kubeferry.apis.tasks import RESYNC
from kubeferry.core import nesting
from kubeferry.core.ports import LOOPBACK, free_port, listens
from kubeferry.sandbox import binaries
from kubeferry.sandbox.processes import Processes
from kubeferry.state.broker import BROKER_QUEUE, create_app
from kubeferry.state.connection import connect


@pytest.fixture(
    scope="module", params=["redis-server", pytest.param("valkey-server", marks=pytest.mark.valkey)]
)
def redis_url(request, tmp_path_factory):
    processes, port = Processes(tmp_path_factory.mktemp("redis")), free_port()
    try:
        server = binaries.find(request.param)
        processes.start("redis", [server, "--bind", LOOPBACK, "--port", port, "--save", ""])
        processes.wait_until(lambda: listens(port), "Redis")
        yield f"redis://{LOOPBACK}:{port}/0"
    finally:
        processes.close()


@pytest.fixture
def redis(redis_url):
    with connect(Settings(redis_url=redis_url)) as client:
        client.flushdb()
        yield client


@pytest.fixture
def app(redis_url):
    with create_app(Settings(redis_url=redis_url)) as app:
        yield app


def test_kombu_keeps_tasks_first_in_first_out_in_a_list_named_after_the_queue(app, redis):
    """tick.lua tells a lost task from a waiting one by this, and `has_messages` reads the list."""
    sent = [app.send_task(RESYNC, ignore_result=True).id for _ in range(3)]
    with app.connection_for_read() as connection, connection.SimpleQueue(BROKER_QUEUE) as queue:
        for taken, task_id in enumerate(sent):
            assert redis.llen(BROKER_QUEUE) == len(sent) - taken
            assert queue.get(timeout=30).headers["id"] == task_id
        assert redis.llen(BROKER_QUEUE) == 0


def test_redbeat_uses_the_client_that_it_finds_on_the_app(app, redis):
    """scheduler/beat.py passes its client this way."""
    app.redbeat_redis = given = fakeredis.FakeRedis(decode_responses=True)
    RedBeatScheduler(app)
    assert given.exists(f"{app.conf.redbeat_key_prefix}resync")
    assert redis.keys() == []


def test_celerys_command_line_can_be_imported_and_includes_flower():
    """workers/flower.py calls it."""
    assert "flower" in celery.commands


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
@pytest.mark.parametrize("innermost", ["[]", "{}", "[1]", '{"a":1}'])
def test_orjson_encodes_a_known_number_of_levels(opening, closing, innermost):
    """core/nesting.py measures depth against this limit."""
    around = nesting.ORJSON_DEEPEST - 1
    text = opening * around + innermost + closing * around
    deepest = orjson.loads(text)
    assert orjson.dumps(deepest).decode() == text
    with pytest.raises(orjson.JSONEncodeError):
        orjson.dumps([deepest])
