"""The notify task: sends a policy's oldest message to one receiver, and records the result."""

import time
from collections.abc import Callable

from kubeferry.apis.notifications import HUB_RECEIVER, NOTIFICATIONS, NotificationStatus
from kubeferry.apis.policy import Policy
from kubeferry.clusters.advertisement import Advertisement
from kubeferry.core.addresses import is_safe_for_credentials
from kubeferry.core.keys import HUB, SECRETS, Key
from kubeferry.engine.snapshot.loading import read_policy
from kubeferry.handlers.services import Services
from kubeferry.kube.client import Client, unchanged
from kubeferry.kube.errors import Conflict
from kubeferry.notifications import outbox, receivers, wording
from kubeferry.notifications.receivers import DeliveryFailed, Endpoint
from kubeferry.notifications.sending import send
from kubeferry.state.queue.request import Lane
from workers.controllers.manifests.slots import Slots
from workers.controllers.notifications.controller import RETRY_SECONDS
from workers.runtime.background import Done
from workers.runtime.task_result import TaskState

# Receivers that are failing have slots of their own, so that they keep no other waiting.
_SLOTS = Slots(total=6, per_host=2, patience=0.2)
_RETRY_SLOTS = Slots(total=3, per_host=1, patience=0.2)
_WRITE_ATTEMPTS = 5


def run(services: Services, key: str) -> Done:
    """The key is the policy's full name, a space, and the NAMESPACE/NAME of a receiver's Secret."""
    ref, _, name = key.partition(" ")
    snapshot = services.snapshot()
    if (known := snapshot.policies.get(ref)) is None:
        return Done("the policy is gone")
    hub = snapshot.clients.hub
    is_failing = bool(outbox.status_of(outbox.stored(known.status), name).error)
    with (_RETRY_SLOTS if is_failing else _SLOTS).taken([name]) as is_taken:
        if not is_taken:
            return Done("waiting for other deliveries", 10 if is_failing else 1, TaskState.WAITING)
        policy = read_policy(hub, known.kind, known.key)
        return _deliver(services, hub, policy, name) if policy else Done("the policy is gone")


def _deliver(services: Services, hub: Client, policy: Policy, name: str) -> Done:
    def store(change: Callable[[NotificationStatus], NotificationStatus]) -> NotificationStatus:
        return _store(services, hub, policy, change)

    is_listed, is_hubs = name in receivers.listed(policy), name == HUB_RECEIVER.path
    secret = hub.get(Key(HUB, SECRETS, *name.split("/"))) if is_listed or is_hubs else None
    if not (is_listed or secret):
        store(lambda state: outbox.only_for(state, outbox.names_in(state) - {name}))
        return Done("the receiver is gone")
    is_guarded = policy.kind.namespaced and not is_hubs
    message = outbox.next_for(outbox.trimmed(outbox.stored(policy.status), time.time()), name)
    try:
        endpoint = Endpoint.of(secret, services.settings.allowed_urls if is_guarded else None)
        page = wording.page_of(policy.ref, _server_url(services, hub)) if message else ""
        send(endpoint, policy.ref, message, page)
    except DeliveryFailed as error:
        why = str(error)
        store(lambda state: outbox.with_error(state, name, why))
        return Done(why, RETRY_SECONDS, TaskState.FAILURE)
    left = store(lambda state: outbox.delivered(state, name, message.id if message else ""))
    summary = f"sent {message.event}" if message else "nothing to send"
    return Done(summary, 0 if outbox.next_for(left, name) else None)


def _server_url(services: Services, hub: Client) -> str:
    if services.settings.server_url:
        return services.settings.server_url
    advertised = Advertisement.read(hub)
    return advertised.url if advertised and is_safe_for_credentials(advertised.url) else ""


def _store(
    services: Services,
    hub: Client,
    policy: Policy,
    change: Callable[[NotificationStatus], NotificationStatus],
) -> NotificationStatus:
    """Retries a conflict here, because running the task again would repeat the message."""
    current: Policy | None = policy
    for attempts_left in reversed(range(_WRITE_ATTEMPTS)):
        if current is None or current.obj["metadata"]["uid"] != policy.obj["metadata"]["uid"]:
            break
        before = outbox.stored(current.status)
        after = outbox.trimmed(change(before), time.time())
        if after == before:
            return after
        try:
            _write(hub, current, after)
        except Conflict:
            if not attempts_left:
                raise
            current = read_policy(hub, policy.kind, policy.key)
            continue
        if after.receivers != before.receivers:
            # The policy's controller updates the warnings and the metrics.
            services.queue.enqueue([policy.key], Lane.LIVE)
        return after
    return NotificationStatus()


def _write(hub: Client, policy: Policy, state: NotificationStatus) -> None:
    merged = policy.status | {NOTIFICATIONS: state.dump()}
    body = {field: policy.obj[field] for field in ("apiVersion", "kind")}
    body["metadata"] = {"name": policy.key.name, **unchanged(policy.obj)}
    body["status"] = {field: value for field, value in merged.items() if value}
    hub.update_status(policy.key, body)
