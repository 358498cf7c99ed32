import os
import signal
import socket
import sys
import warnings

from celery import signals
from celery.exceptions import SecurityWarning

from kubeferry.apis.settings import Settings
from kubeferry.celery import app
from kubeferry.kube import throttling
from kubeferry.telemetry.endpoint import serve_process
from kubeferry.telemetry.logs import configure_logging
from workers.probes import ConsumerWatchdog

settings = Settings.from_environment()
# Celery warns root against pickled messages, and only JSON is accepted here.
warnings.simplefilter("ignore", SecurityWarning)
configure_logging(settings, "worker")
# Allow exiting while waiting to own the Redis database. Celery installs its own handlers later.
for number in (signal.SIGTERM, signal.SIGINT):
    signal.signal(number, lambda *_: sys.exit())
signals.setup_logging.connect(lambda **_: configure_logging(settings, "worker"), weak=False)
serve_process(settings)
throttling.never_wait()
if settings.metrics_address:
    app.steps["consumer"].add(ConsumerWatchdog)
# Workers share nothing but Redis, so they have no need to find or follow each other.
app.worker_main(
    [
        "--quiet",
        "worker",
        f"--hostname=worker-{os.getpid()}@{socket.gethostname()}",
        "--without-gossip",
        "--without-mingle",
    ]
)
