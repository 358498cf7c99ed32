"""The Celery app."""

import threading
from typing import Any
from urllib.parse import urlsplit

from celery import Celery
from celery.app.utils import filter_hidden_settings
from kombu.connection import Connection

from kubeferry.apis.settings import Settings
from kubeferry.apis.tasks import BACKGROUND_TASKS, RESYNC
from kubeferry.state.connection import SOCKET_SECONDS, sentinel_options, tls_options

#: Celery's default, so that any client can enqueue a task with no routing of its own.
BROKER_QUEUE = "celery"
BACKGROUND_QUEUE = "kubeferry-background"
#: Change the version whenever the layout of the keys changes. They are then rebuilt.
PREFIX = "kubeferry:v3:"
_OPTIONS = ("transport_options", "ssl")


class _Connection(Connection):
    def info(self) -> dict[str, Any]:
        """A worker reports this to Flower. Celery masks only the master's password in it."""
        info: dict[str, Any] = super().info()  # type: ignore[no-untyped-call]
        info.update(filter_hidden_settings({name: info[name] for name in _OPTIONS}))
        return info


class _App(Celery):  # type: ignore[misc]
    """Connects to the configured broker, and ignores CELERY_BROKER_URL and similar variables.

    Those variables may be exported for another app, whose tasks a worker would take and discard.
    """

    backend_cls = "disabled"
    #: Not in the configuration, where Flower would show its password.
    own_broker_url: str
    _pool_lock = threading.Lock()

    @property
    def producer_pool(self) -> Any:
        # Celery creates and resizes this on first use, which fails if another thread is sending.
        with self._pool_lock:
            return super().producer_pool

    def _connection(self, url: str, *positional: Any, **options: Any) -> Any:
        return super()._connection(self.own_broker_url, *positional, **options)


def create_app(settings: Settings) -> Celery:
    # Set the loader and configuration explicitly, so that no CELERY_* variable overrides them.
    app = _App("kubeferry", loader="app", include=["workers.tasks"])
    app.own_broker_url = _url(settings)
    app.config_from_object(_configuration(settings))
    app.amqp.Connection = _Connection
    return app


def _url(settings: Settings) -> str:
    servers = [urlsplit(each) for each in settings.redis_url.split(";")]
    # kombu has no sentinels://. It learns of TLS from `broker_use_ssl`.
    scheme = "sentinel" if settings.redis_uses_sentinel else servers[0].scheme
    return ";".join(f"{scheme}://{each.netloc}/{settings.redis_database}" for each in servers)


def _configuration(settings: Settings) -> dict[str, Any]:
    transport: dict[str, Any] = {
        "socket_timeout": SOCKET_SECONDS,
        "socket_connect_timeout": SOCKET_SECONDS,
        "socket_keepalive": True,
        # A worker notices a dead connection within twice this many seconds. It matters when the
        # master's machine is lost, because that closes no connection.
        "health_check_interval": 3,
        # The queue recovers lost messages itself, so Celery need not keep unacknowledged ones.
        "ack_emulation": False,
    }
    if settings.redis_uses_sentinel:
        transport["master_name"] = settings.redis_sentinel_master
        transport["sentinel_kwargs"] = sentinel_options(settings)
    return {
        "broker_url": _url(settings),
        "broker_use_ssl": tls_options(settings) or None,
        "broker_transport_options": transport,
        "broker_connection_retry_on_startup": True,
        "broker_connection_max_retries": None,
        "broker_channel_error_retry": True,
        "broker_pool_limit": settings.concurrency,
        "accept_content": ["json"],
        "task_default_queue": BROKER_QUEUE,
        "task_queues": {
            name: {"routing_key": name, "exchange": name}
            for name in (BROKER_QUEUE, BACKGROUND_QUEUE)
        },
        "task_routes": {name: {"queue": BACKGROUND_QUEUE} for name in BACKGROUND_TASKS},
        "task_ignore_result": True,
        "task_publish_retry": False,
        "worker_pool": "workers.runtime.threads:TaskPool",
        "worker_concurrency": settings.concurrency,
        "worker_prefetch_multiplier": 1,
        "worker_cancel_long_running_tasks_on_connection_loss": True,
        "worker_hijack_root_logger": False,
        "beat_schedule": {
            "resync": {
                "task": RESYNC,
                "kwargs": {"periodic": True},
                "schedule": settings.resync_seconds,
            }
        },
        "beat_max_loop_interval": 1,
        # Empty, because Flower's worker page shows this setting unmasked, password and all. `beat`
        # gives RedBeat a client instead.
        "redbeat_redis_url": "",
        "redbeat_redis_options": {},
        "redbeat_key_prefix": f"{PREFIX}beat:",
        "redbeat_lock_timeout": max(5, round(settings.lease_seconds)),
    }
