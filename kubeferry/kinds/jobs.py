"""Tells whether a Job still runs, and whether its TTL deleted it."""

from kubeferry.apis import fieldsets
from kubeferry.core.keys import Object


def has_expired(job: Object) -> bool:
    """A Job gets conditions when it finishes, and its time to live starts then."""
    written = fieldsets.written_by(job, lambda _: True)
    has_ttl = "f:ttlSecondsAfterFinished" in written.get("f:spec", {})
    return has_ttl and "f:conditions" in written.get("f:status", {})


def is_running(job: Object) -> bool:
    conditions = job.get("status", {}).get("conditions") or ()
    is_finished = any(
        each["type"] in ("Complete", "Failed") and each["status"] == "True" for each in conditions
    )
    return not (is_finished or job["spec"].get("suspend"))
