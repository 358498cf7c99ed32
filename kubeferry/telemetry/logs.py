"""Logging for the long-running processes.

They log one line for each change or failure, and nothing while idle. Credentials are masked.
"""

import json
import logging
from datetime import UTC, datetime

from kubeferry.apis.settings import Settings
from kubeferry.core.keys import Key
from kubeferry.telemetry.redaction import mask

_OWN_LOGGERS = ("kubeferry", "scheduler", "workers")
_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S"


def _shorten(record: logging.LogRecord) -> bool:
    """Reduces a library's record to one line. kubeferry's own records are left whole.

    Libraries attach a traceback to every lost connection. A traceback of ours points to a bug.
    """
    if not record.name.startswith(_OWN_LOGGERS):
        cause = f" ({record.exc_info[1]})" if record.exc_info else ""
        record.msg = " ".join((record.getMessage() + cause).split())
        record.args = record.exc_info = None
    return True


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return mask(super().format(record))


class _JsonFormatter(logging.Formatter):
    def __init__(self, process: str) -> None:
        super().__init__()
        self._process = process

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": self._process,
            "message": record.getMessage(),
        }
        if key := next((each for each in record.args or () if isinstance(each, Key)), None):
            line["key"] = str(key)
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        # Mask each field separately. Masking the encoded line could remove its JSON quotes.
        return json.dumps({name: mask(text) for name, text in line.items()})


def configure_logging(settings: Settings, process: str) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_shorten)
    as_text = _TextFormatter(f"%(asctime)s {process} %(levelname)s %(message)s", _TIME_FORMAT)
    handler.setFormatter(_JsonFormatter(process) if settings.log_format == "json" else as_text)
    # No format shows where a record came from, so do not look that up. See Python's logging HOWTO.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging.captureWarnings(True)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for name in _OWN_LOGGERS:
        logging.getLogger(name).setLevel(settings.log_level.upper())
    logging.getLogger("urllib3").setLevel(logging.ERROR)


class Outage:
    """Logs a fault when it starts or changes and when it ends, not on every retry."""

    def __init__(self, log: logging.Logger, subject: str) -> None:
        self._log = log
        self._subject = subject
        self._message = ""
        self.failures = 0

    def failed(self, error: Exception) -> None:
        if str(error) != self._message:
            self._log.warning("%s: %s; retrying", self._subject, error)
        self._message = str(error)
        self.failures += 1

    def ended(self) -> None:
        if self.failures:
            self._log.info("%s: working again", self._subject)
        self._message, self.failures = "", 0
