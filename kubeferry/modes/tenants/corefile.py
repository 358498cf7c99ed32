"""The configuration of a tenant's CoreDNS.

CoreDNS reads no API server. It rewrites the tenant's names to the host's, queries the host's DNS,
and rewrites the answers back. So each answer is a host address, and no credentials are needed.
"""

import re
from collections.abc import Collection, Iterator

from kubeferry.core.errors import BadInput
from kubeferry.core.keys import DNS_LABEL, DNS_NAME
from kubeferry.modes.tenants.tenancy import ApiServer, Tenancy

#: Variables of CoreDNS's environment: the address to listen on, and the DNS to ask.
ADDRESS, UPSTREAM = "POD_IP", "UPSTREAM"

_UNKNOWN = "unknown.invalid."
_FORWARD = f"forward . {{${UPSTREAM}}}"


def needs_own_rule(tenancy: Tenancy, namespace: str) -> bool:
    """Whether the name is shortened on the host, or looks like a host namespace's."""
    return len(namespace) > tenancy.longest_whole or tenancy.has_namespace(namespace)


def corefile(tenancy: Tenancy, namespaces: Collection[str], server: ApiServer) -> str:
    domain = tenancy.spec.cluster_domain
    blocks = {
        f"kubernetes.default.svc.{domain}": [*_api_server(server, domain)],
        domain: [*_translation(tenancy, namespaces), *_no_such_name("invalid"), _FORWARD],
        # A reverse lookup would give away the names of other tenants.
        "in-addr.arpa ip6.arpa": _no_such_name("arpa"),
        ".": ["reload 10s", _FORWARD],
    }
    shared = [f"bind {{${ADDRESS}}}", "errors"]
    lines = (line for zones, body in blocks.items() for line in _block(zones, *shared, *body))
    return "\n".join(lines) + "\n"


def _translation(tenancy: Tenancy, namespaces: Collection[str]) -> Iterator[str]:
    """Yields the rewrite rules. The first that matches a name applies."""
    domain = tenancy.spec.cluster_domain

    def pattern(namespace: str) -> str:
        return rf"^(.*\.|){namespace}\.(svc|pod)\.{_literal(domain)}\.$"

    def name(namespace: str) -> str:
        return f"{{1}}{namespace}.{{3}}.{domain}."

    for own in sorted(namespaces):
        if re.fullmatch(DNS_LABEL, own) and needs_own_rule(tenancy, own):
            theirs = tenancy.namespace(own)
            yield from _rewrite(
                pattern(f"({own})"), name(theirs), pattern(f"({theirs})"), name(own)
            )
    # The tenant's names on the host resolve too: the kubelet gives one to a Pod as its full name.
    for suffix in tenancy.suffixes:
        unchanged = pattern(f"([-a-z0-9]+{suffix})"), name("{2}")
        yield from _rewrite(*unchanged, *unchanged)
    if tenancy.longest_whole > 0:
        own, on_host = f"([-a-z0-9]{{1,{tenancy.longest_whole}}})", tenancy.whole_name
        yield from _rewrite(pattern(own), name(on_host("{2}")), pattern(on_host(own)), name("{2}"))
    yield from _rewrite(".*", _UNKNOWN, _literal(_UNKNOWN), _UNKNOWN)


def _api_server(server: ApiServer, domain: str) -> Iterator[str]:
    own = f"kubernetes.default.svc.{domain}."
    if address := server.address:
        record = "A" if address.version == 4 else "AAAA"
        yield from _block(f"template IN {record}", f'answer "{own} 30 IN {record} {address}"')
        yield from _block("template ANY ANY", "rcode NOERROR")
    elif re.fullmatch(DNS_NAME, server.host):
        theirs = f"{server.host}.{domain}." if server.host.endswith(".svc") else f"{server.host}."
        yield from _rewrite(".*", theirs, f"^{_literal(theirs)}$", own)
        yield _FORWARD
    else:
        raise BadInput(f"{server.host!r} is not a host name; set spec.apiServer")


def _rewrite(asked: str, forwarded: str, answered: str, returned: str) -> list[str]:
    """Returns one rule. Values are rewritten like names, or a chain of CNAMEs would break.

    Every rule needs its `answer` part: without one, CoreDNS 1.8 replies to the rewritten question.
    """
    back = (f"answer {part} {answered} {returned}" for part in ("name", "value"))
    return _block("rewrite stop", f"name regex {asked} {forwarded}", *back)


def _no_such_name(zone: str) -> list[str]:
    return _block(f"template ANY ANY {zone}", "rcode NXDOMAIN")


def _block(head: str, *lines: str) -> list[str]:
    return [f"{head} {{", *(f"    {line}" for line in lines), "}"]


def _literal(name: str) -> str:
    """Escapes a DNS name for a regular expression. Only dots need escaping."""
    return name.replace(".", r"\.")
