"""Words a message for people. Text from a cluster or a commit cannot act as markup."""

import re
import shlex
from urllib.parse import quote, urlsplit

from kubeferry.apis.notifications import Event, Message
from kubeferry.core.addresses import is_loopback

_APPROVE = "rollout approve {policy} --stage {stage} --revision {revision}"
#: By event: the end of the title, and the command to run next.
_EVENTS: dict[str, tuple[str, str]] = {
    Event.AWAITING_APPROVAL: ("waits for approval", _APPROVE),
    Event.APPROVAL_OVERDUE: ("still waits for approval", _APPROVE),
    Event.ROLLED_BACK: ("was rolled back", "rollout history {policy} --revision {revision}"),
    Event.ROLLBACK_FAILED: ("could not be rolled back", "rollout status {policy}"),
    Event.PAUSED: ("is paused", "rollout status {policy}"),
    Event.EMPTY_STAGE: ("has a stage with no cluster", "rollout status {policy}"),
    Event.HOOK_FAILED: ("has a failed hook", "status {policy}"),
    Event.FETCH_FAILED: ("cannot be fetched", "status {policy}"),
    Event.RENDER_FAILED: ("cannot be rendered", "status {policy}"),
    Event.DEGRADED: ("is degraded", "status {policy}"),
    Event.PRUNE_HELD: ("has held copies", "prune {policy} --dry-run"),
    Event.COMPLETE: ("is released", "status {policy}"),
}
# Services differ in how they escape, and some cannot. None reads the fullwidth forms as markup.
_FULLWIDTH = {ord(each): ord(each) + 0xFEE0 for each in "@<>[]*~|\\&#"} | {ord("`"): ord("'")}
_LOOKALIKES = (
    (re.compile(r"(?<![^\W_])_|_(?![^\W_])"), "\N{FULLWIDTH LOW LINE}"),
    (re.compile(r":(?=//)"), "\N{FULLWIDTH COLON}"),
    # Chat and mail clients turn a bare domain name into a link.
    (re.compile(r"(?<=\w)\.(?=[^\W\d_]{2})"), "\N{ONE DOT LEADER}"),
)


def title(policy: str, message: Message) -> str:
    """`policy` is a full name, such as `Propagation/shop/web`."""
    revision = f" revision {message.revision}" if message.revision else ""
    return f"{policy.replace('/', ' ', 1)}{revision} {_EVENTS[message.event][0]}"


def command(policy: str, message: Message) -> str:
    kind, *namespace, name = policy.split("/")
    named = " -n ".join([f"{kind.lower()}/{name}", *namespace])
    template = _EVENTS[message.event][1]
    return "kubeferry " + template.format(
        policy=named, stage=shlex.quote(message.stage), revision=message.revision
    )


def page_of(policy: str, server_url: str) -> str:
    """Returns the URL of the policy's page, or "" if it would lead to the reader's own machine."""
    if not server_url or is_loopback(urlsplit(server_url).hostname or ""):
        return ""
    return f"{server_url.rstrip('/')}/policy?policy={quote(policy)}"


def body(policy: str, message: Message, page: str) -> str:
    lines = {
        "Cause": inert(message.cause),
        "Cluster": inert(message.cluster),
        "Stage": message.stage,
        "Origin": inert(message.origin),
        "Next": command(policy, message),
        "Page": page,
        "ID": message.id,
    }
    return "\n".join(f"{label}: {text}" for label, text in lines.items() if text)


def inert(text: str) -> str:
    """Returns one line that reads the same, but has no mention, link or markup."""
    text = " ".join(text.split()).translate(_FULLWIDTH)
    for pattern, lookalike in _LOOKALIKES:
        text = pattern.sub(lookalike, text)
    return text
