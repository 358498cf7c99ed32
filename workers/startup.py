"""A worker may start with other settings than the last, so all policies are read again."""

import logging
import time

from kubeferry.api.backoff import backoff
from kubeferry.api.errors import KubeferryError
from kubeferry.api.logs import Outage
from kubeferry.intake.services import Services
from kubeferry.queue.lease import Lane

log = logging.getLogger(__name__)


def review_policies(services: Services) -> None:
    outage = Outage(log, "starting")
    while True:
        try:
            view = services.view()
            services.queue.mark((each.key for each in view.clusters.values()), Lane.BULK)
            services.queue.mark((each.key for each in view.policies.values()), Lane.BULK)
        except KubeferryError as error:
            outage.failed(error)
            time.sleep(backoff(outage.failures, cap=3))
        else:
            log.info("working for hub %s", view.hub.id)
            return
