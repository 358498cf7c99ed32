"""Every setting. Each has a flag and a KUBEFERRY_* variable, both named after its field."""

import ipaddress
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import parse_qs, urlsplit

from marshmallow import ValidationError, fields, validate

from kubeferry.apis.model import Model, declare, integer, one_of, schema_of, text
from kubeferry.core.keys import DNS_NAME

KUBELET_SERVING_SIGNER = "kubernetes.io/kubelet-serving"

_SENTINEL_SCHEMES = ("sentinel", "sentinels")
_MOST_PORTS = 1000


def _validate_redis_url(url: str) -> None:
    for part in url.split(";"):
        try:
            parsed = urlsplit(part)
            usable = parsed.hostname and parsed.port != 0
        except ValueError:
            usable = False
        if not usable or parsed.scheme not in ("redis", "rediss", *_SENTINEL_SCHEMES):
            raise ValidationError("must be a redis://, rediss://, sentinel:// or sentinels:// URL")
        if parsed.scheme != url.partition(":")[0].lower():
            raise ValidationError("must have the same scheme for each of its servers")
        if parsed.path.strip("/") and not parsed.path.strip("/").isdigit():
            raise ValidationError("must end in a database number, such as /0")
        if not _database(part).isdecimal():
            raise ValidationError("must have a number for its database, such as ?db=0")


def _database(url: str) -> str:
    """Returns the database number. As in redis-py, `?db=` overrides the path."""
    parsed = urlsplit(url)
    return parse_qs(parsed.query).get("db", [parsed.path.strip("/") or "0"])[0]


def _validate_address(address: str) -> None:
    host, _, port = address.rpartition(":")
    if not (host and port.isdigit() and 0 < int(port) < 65536):
        raise ValidationError("must be HOST:PORT")


def _validate_gateway_address(address: str) -> None:
    with suppress(ValueError):
        host, port = split_address(address)
        if 0 <= port < 65536 and not ipaddress.ip_address(host).is_unspecified:
            return
    raise ValidationError("must be IP:PORT, with an IP that workers can reach, so not 0.0.0.0")


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def is_safe_for_credentials(url: str) -> bool:
    """Returns whether the URL is https://, or http:// on loopback."""
    with suppress(ValueError):
        parsed = urlsplit(url)
        # Parsers disagree on the host of a URL that has a user, a backslash or a space.
        if re.fullmatch(r"[!-~]+", url) and re.fullmatch(r"[\w.:\[\]-]+", parsed.netloc):
            is_local = parsed.scheme == "http" and is_loopback(parsed.hostname or "")
            return parsed.port != 0 and (parsed.scheme == "https" or is_local)
    return False


def _validate_safe_url(url: str) -> None:
    if not is_safe_for_credentials(url):
        raise ValidationError("must be an https:// URL, or an http:// URL on loopback")


def _validate_server_url(url: str) -> None:
    _validate_safe_url(url)
    if not re.fullmatch(r"https?://[^/?#]+/?", url):
        raise ValidationError("must have only a scheme, a host and a port")


def _validate_host(host: str) -> None:
    with suppress(ValueError):
        if not ipaddress.ip_address(host).is_unspecified and "%" not in host:
            return
    if len(host) > 253 or not re.fullmatch(DNS_NAME, host) or host.replace(".", "").isdigit():
        raise ValidationError("must be an IP address or a lowercase DNS name, without a port")


def _parse_ports(ports: str) -> range:
    match = re.fullmatch(r"([1-9][0-9]{0,4})-([1-9][0-9]{0,4})", ports)
    parsed = range(int(match[1]), int(match[2]) + 1) if match else range(0)
    if not 0 < len(parsed) <= _MOST_PORTS or parsed[-1] > 65535:
        raise ValidationError(f"must be FIRST-LAST, a range of at most {_MOST_PORTS} ports")
    return parsed


def _seconds() -> fields.Float:
    return fields.Float(validate=validate.Range(min=1))


@dataclass(frozen=True, kw_only=True)
class Settings(Model):
    kubeconfig: str = declare(
        fields.String(), "The hub's kubeconfig. Unset: found as kubectl finds it.", ""
    )
    context: str = declare(fields.String(), "The hub's context. Unset: the current one.", "")
    redis_url: str = declare(
        fields.String(validate=_validate_redis_url),
        "A redis[s]:// or sentinel[s]:// URL. Each hub needs a database of its own.",
        "redis://127.0.0.1:6379/0",
    )
    redis_sentinel_master: str = declare(
        fields.String(), "The master's name, for a sentinel:// URL.", "mymaster"
    )
    redis_sentinel_username: str = declare(
        fields.String(), "The Sentinels' own user. Unset: the default user.", ""
    )
    redis_sentinel_password: str = declare(
        fields.String(), "The Sentinels' own password. The URL has the master's.", ""
    )
    resync_seconds: float = declare(_seconds(), "Time between full resyncs.", 600)
    concurrency: int = declare(integer(1), "Reconciles that one worker runs at once.", 16)
    cluster_concurrency: int = declare(
        integer(1), "Requests that one worker has in flight to one cluster.", 16
    )
    request_timeout_seconds: float = declare(
        _seconds(), "The deadline of each request to an API server.", 10
    )
    lease_seconds: float = declare(
        _seconds(), "How long until others take over a dead process's keys and watches.", 10
    )
    token_seconds: int = declare(
        integer(600), "The lifetime to request for a member's token.", 30 * 24 * 3600
    )
    prune_delay_seconds: int = declare(
        integer(), "The default for a policy's pruning.delaySeconds.", 0
    )
    prune_confirm_above: int | None = declare(
        integer(), "The default for a policy's pruning.confirmAbove. Unset: no limit.", None
    )
    auto_peering: bool = declare(
        fields.Boolean(), "Whether a peering direction that is set to Auto is enabled.", False
    )
    allow_namespaced_adopt: bool = declare(
        fields.Boolean(), "Let a namespaced policy use conflictPolicy: Adopt.", False
    )
    allow_namespaced_rbac: bool = declare(
        fields.Boolean(), "Let a namespaced policy carry Roles and RoleBindings.", False
    )
    kubefed_keep_existing: bool = declare(
        fields.Boolean(), "Do not let a federated object adopt one of the same name.", False
    )
    allowed_exec_commands: str = declare(
        fields.String(), "Commands that a stored kubeconfig may run, separated by commas.", ""
    )
    allowed_urls: str = declare(
        fields.String(),
        "Globs of the URLs that a namespaced policy may use, separated by commas. "
        "Unset: encrypted URLs of public addresses.",
        "",
    )
    flower_address: str = declare(
        fields.String(validate=_validate_address), "Where Flower listens.", "127.0.0.1:5555"
    )
    flower_basic_auth: str = declare(
        text("[^:]+:.+", "USER:PASSWORD"), "USER:PASSWORD for Flower. Required off loopback.", ""
    )
    flower_url: str = declare(
        text("https?://[!-~]+", "an http:// or https:// URL"),
        "Where the page links to Flower. Unset: Flower's address, if the page is on loopback.",
        "",
    )
    server_address: str = declare(
        fields.String(validate=_validate_address),
        "Where `serve` listens. Off loopback it needs TLS, or a proxy in front.",
        "127.0.0.1:8080",
    )
    server_url: str = declare(
        fields.String(validate=_validate_server_url),
        "Where browsers and commands reach `serve`. Unset: what the hub advertises, "
        "which is its address on loopback.",
        "",
    )
    server_tls_cert_file: str = declare(fields.String(), "The certificate of `serve`, in PEM.", "")
    server_tls_key_file: str = declare(fields.String(), "That certificate's key, in PEM.", "")
    server_ca_file: str = declare(
        fields.String(), "The CA that commands verify `serve` with. Unset: the system's.", ""
    )
    server_behind_proxy: bool = declare(
        fields.Boolean(), "A proxy terminates TLS, so `serve` may use HTTP off loopback.", False
    )
    gateway_address: str = declare(
        fields.String(validate=_validate_gateway_address),
        "IP:PORT where `serve` relays to agents for the other processes. Port 0: any free port.",
        "127.0.0.1:0",
    )
    server_session_seconds: int = declare(integer(60), "How long a login lasts.", 8 * 3600)
    kubelet_address: str = declare(
        fields.String(validate=_validate_host),
        "The IP address or DNS name at which API servers reach `serve`, for `kubectl logs` and "
        "`exec` on virtual Nodes. Unset: that is off.",
        "",
    )
    kubelet_ports: str = declare(
        fields.String(validate=_parse_ports),
        "The kubelet API's ports: one for the hub, and one for each tenant.",
        "10250-10299",
    )
    kubelet_signer: str = declare(
        text(f"{DNS_NAME}/[-./a-z0-9]+", "a signer's name, such as example.com/serving"),
        "The hub's signer of the kubelet API's certificate, if the hub verifies kubelets.",
        KUBELET_SERVING_SIGNER,
    )
    agent_image: str = declare(
        text("[!-~]+", "the name of an image", 1024),
        "The image that `serve` advertises, for the manifests of `join --agent`.",
        "",
    )
    oidc_issuer_url: str = declare(
        fields.String(validate=_validate_safe_url),
        "The OIDC provider that browsers log in with. Unset: tokens only.",
        "",
    )
    oidc_client_id: str = declare(fields.String(), "kubeferry's client ID at the provider.", "")
    oidc_client_secret: str = declare(
        fields.String(), "That client's secret. Unset: a public client.", ""
    )
    oidc_ca_file: str = declare(fields.String(), "The provider's CA. Unset: the public ones.", "")
    oidc_scopes: str = declare(
        fields.String(), "Scopes to request beside openid, separated by commas.", "email,profile"
    )
    oidc_username_claim: str = declare(fields.String(), "The claim that names the user.", "sub")
    oidc_username_prefix: str = declare(
        fields.String(),
        "Put before the user's name; - is none. Unset: `ISSUER#`, or none for the claim email.",
        "",
    )
    oidc_groups_claim: str = declare(
        fields.String(), "The claim that lists the user's groups. Unset: no groups.", ""
    )
    oidc_groups_prefix: str = declare(fields.String(), "Put before each group's name.", "")
    metrics_address: str = declare(
        fields.String(validate=_validate_address),
        "HOST:PORT for /metrics and /healthz. Unset: none.",
        "",
    )
    stuck_seconds: float = declare(
        _seconds(),
        "How long work may stall, beyond the request timeout, before /healthz fails.",
        120,
    )
    log_level: str = declare(one_of("debug", "info", "warning", "error"), "What to log.", "info")
    log_format: str = declare(
        one_of("text", "json"), "How to write each line: text or json.", "text"
    )

    @staticmethod
    def wire_name(name: str) -> str:
        return f"KUBEFERRY_{name.upper()}"

    @staticmethod
    def flag(variable: str) -> str:
        return "--" + variable.removeprefix("KUBEFERRY_").lower().replace("_", "-")

    @classmethod
    def explain(cls, messages: object, path: str) -> Iterator[str]:
        if isinstance(messages, dict):
            messages = {f"{name} ({cls.flag(name)})": inner for name, inner in messages.items()}
        return super().explain(messages, path)

    @classmethod
    def from_environment(cls, flags: Mapping[str, object] | None = None) -> Self:
        """Reads the KUBEFERRY_* variables, which `flags` override. An empty variable is unset."""
        given = {cls.wire_name(name): value for name, value in (flags or {}).items()}
        return cls.load({name: value for name, value in os.environ.items() if value} | given)

    def to_environment(self) -> dict[str, str]:
        names = schema_of(type(self)).fields
        values = {self.wire_name(name): getattr(self, name) for name in names}
        return {name: "" if value is None else str(value) for name, value in values.items()}

    @property
    def redis_database(self) -> int:
        return int(_database(self.redis_url.split(";")[0]))

    @property
    def redis_uses_sentinel(self) -> bool:
        return urlsplit(self.redis_url).scheme in _SENTINEL_SCHEMES

    @property
    def flower_listens_on(self) -> tuple[str, int]:
        return split_address(self.flower_address)

    @property
    def kubelet_port_range(self) -> range:
        return _parse_ports(self.kubelet_ports)

    @property
    def own_server_url(self) -> str:
        """The URL that a `serve` with these settings advertises."""
        scheme = "https" if self.server_tls_cert_file else "http"
        return self.server_url.rstrip("/") or f"{scheme}://{self.server_address}"

    @property
    def exec_commands(self) -> frozenset[str]:
        return frozenset(map(str.strip, self.allowed_exec_commands.split(","))) - {""}
