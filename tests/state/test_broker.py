"""The broker is the store's database, whatever else is exported, and threads can share it."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from celery.backends.base import DisabledBackend
from kombu import pools

from kubeferry.apis.settings import Settings
from kubeferry.core.errors import BadInput
from kubeferry.state.broker import BROKER_QUEUE, create_app
from kubeferry.state.connection import connect


@pytest.mark.parametrize(
    ("url", "database"),
    [
        ("redis://127.0.0.1:1", 0),
        ("redis://127.0.0.1:1/2", 2),
        ("redis://127.0.0.1:1?db=3", 3),
        ("redis://127.0.0.1:1/2?db=3", 3),
        ("rediss://127.0.0.1:1/2?db=3&ssl_ca_certs=/ca.pem", 3),
        ("sentinel://127.0.0.1:1/2;sentinel://127.0.0.1:2", 2),
        ("sentinel://127.0.0.1:1?db=3;sentinel://127.0.0.1:2/0", 3),
    ],
)
def test_the_store_and_the_broker_use_one_database(url, database):
    settings = Settings.load({"KUBEFERRY_REDIS_URL": url})
    broker = create_app(settings).connection_for_write()
    assert connect(settings).connection_pool.connection_kwargs.get("db", 0) == database
    assert broker.virtual_host == str(database)
    assert len(broker.alt or [url]) == len(url.split(";"))
    assert all(each.endswith(f"/{database}") for each in broker.alt)


def test_a_database_that_is_no_number_is_refused():
    with pytest.raises(BadInput, match="number for its database"):
        Settings.load({"KUBEFERRY_REDIS_URL": "redis://127.0.0.1:1?db=three"})


def test_another_apps_variables_do_not_count(monkeypatch):
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        monkeypatch.setenv(f"CELERY_{name}", "redis://127.0.0.1:2/7")
    monkeypatch.setenv("CELERY_CONFIG_MODULE", "shop.celeryconfig")
    monkeypatch.setenv("CELERY_LOADER", "shop.Loader")
    app = create_app(Settings(redis_url="redis://127.0.0.1:1/3"))
    for broker in (app.connection(), app.connection_for_read(), app.connection_for_write()):
        assert (broker.port, broker.virtual_host) == (1, "3")
    assert isinstance(app.backend, DisabledBackend)
    assert app.conf.task_default_queue == BROKER_QUEUE


def test_threads_that_send_their_first_task_together_wait_for_the_pool(monkeypatch):
    def slowly(limit, set_limit=pools.set_limit):
        time.sleep(0.1)
        set_limit(limit)

    monkeypatch.setattr(pools, "set_limit", slowly)
    size = pools.get_limit() + 1
    app = create_app(Settings(redis_url="redis://127.0.0.1:1/4", concurrency=size))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda _: app.producer_pool.limit, range(4))) == [size] * 4
