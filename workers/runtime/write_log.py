"""Logs what a key's jobs have written. Clusters that got the same writes share a line."""

import logging
from collections import defaultdict
from collections.abc import Iterable

from kubeferry.core.keys import Key
from kubeferry.state.queue.report import Report

log = logging.getLogger(__name__)


def log_writes(key: Key, reports: Iterable[Report]) -> None:
    clusters: defaultdict[str, list[str]] = defaultdict(list)
    for report in reports:
        for action in dict.fromkeys(report.writes):
            copies = report.writes.count(action)
            clusters[action].append(report.dest + (f" ({copies} copies)" if copies > 1 else ""))
    for action, names in clusters.items():
        log.info("%s: %s on %s", key, action, ", ".join(sorted(names)))
