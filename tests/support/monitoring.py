"""Reads a process's endpoint as Prometheus and the kubelet do."""

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from kubeferry.core.ports import LOOPBACK, free_port


class Endpoint:
    def __init__(self, port=None):
        self.address = f"{LOOPBACK}:{port or free_port()}"

    def get(self, path, **headers):
        url = f"http://{self.address}{path}"
        try:
            reply = urllib3.request("GET", url, headers=headers, retries=False, timeout=20)
        except urllib3.exceptions.HTTPError as error:
            raise AssertionError(f"{url}: {error}") from None
        return reply.status, reply.data.decode()

    def is_alive(self):
        return self.get("/healthz") == (200, "ok\n")

    def samples(self):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return [sample for family in families for sample in family.samples]

    def value(self, name, **labels):
        """The sum of the samples that have these labels; None if there is none."""
        values = [
            sample.value
            for sample in self.samples()
            if sample.name == f"kubeferry_{name}" and sample.labels.items() >= labels.items()
        ]
        return sum(values) if values else None
