"""Logging for the long-running processes: a line per change or failure, masked, else silent."""

import logging

from kubeferry.api.masking import mask
from kubeferry.api.settings import Settings

_OURS = ("kubeferry", "scheduler", "workers")


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Libraries attach a traceback to every lost connection. Ours mark a bug, and stay.
        if not record.name.startswith(_OURS):
            cause = f" ({record.exc_info[1]})" if record.exc_info else ""
            record.msg = " ".join((record.getMessage() + cause).split())
            record.args = record.exc_info = None
        return mask(super().format(record))


def configure_logging(settings: Settings, process: str) -> None:
    handler = logging.StreamHandler()
    layout = f"%(asctime)s {process} %(levelname)s %(message)s"
    handler.setFormatter(_Formatter(layout, "%Y-%m-%dT%H:%M:%S"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for name in _OURS:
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
