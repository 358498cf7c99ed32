"""The `flower` process."""

import logging
import os
from pathlib import Path

from celery.bin.celery import celery

from kubeferry.apis.settings import Settings
from kubeferry.telemetry.logs import configure_logging

settings = Settings.from_environment()
configure_logging(settings, "flower")
host, port = settings.flower_listens_on
# Use an environment variable, so that the password does not appear in `ps`.
if settings.flower_basic_auth:
    os.environ["FLOWER_BASIC_AUTH"] = settings.flower_basic_auth
else:
    os.environ["FLOWER_UNAUTHENTICATED_API"] = "true"
logging.getLogger("workers.flower").info("Flower is at http://%s", settings.flower_address)
celery(
    [
        "--quiet",
        "--app=kubeferry",
        "flower",
        f"--address={host}",
        f"--port={port}",
        f"--conf={Path(__file__).with_name('flower_rows.py')}",
        "--logging=none",
        "--max_tasks=10000",
    ]
)
