"""Every setting. Each has a flag and a KUBEFERRY_* variable, both named after its field."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from marshmallow import fields, validate

from kubeferry.apis import setting_validators as validators
from kubeferry.apis.model import Model, declare, integer, one_of, schema_of, text
from kubeferry.core.addresses import split_address
from kubeferry.core.keys import DNS_NAME

KUBELET_SERVING_SIGNER = "kubernetes.io/kubelet-serving"


def _seconds() -> fields.Float:
    return fields.Float(validate=validate.Range(min=1))


@dataclass(frozen=True, kw_only=True)
class Settings(Model):
    kubeconfig: str = declare(
        fields.String(), "The hub's kubeconfig. Unset: found as kubectl finds it.", ""
    )
    context: str = declare(fields.String(), "The hub's context. Unset: the current one.", "")
    redis_url: str = declare(
        fields.String(validate=validators.validate_redis_url),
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
        fields.String(validate=validators.validate_address),
        "Where Flower listens.",
        "127.0.0.1:5555",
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
        fields.String(validate=validators.validate_address),
        "Where `serve` listens. Off loopback it needs TLS, or a proxy in front.",
        "127.0.0.1:8080",
    )
    server_url: str = declare(
        fields.String(validate=validators.validate_server_url),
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
        fields.String(validate=validators.validate_gateway_address),
        "IP:PORT where `serve` relays to agents for the other processes. Port 0: any free port.",
        "127.0.0.1:0",
    )
    server_session_seconds: int = declare(integer(60), "How long a login lasts.", 8 * 3600)
    kubelet_address: str = declare(
        fields.String(validate=validators.validate_host),
        "The IP address or DNS name at which API servers reach `serve`, for `kubectl logs` and "
        "`exec` on virtual Nodes. Unset: that is off.",
        "",
    )
    kubelet_ports: str = declare(
        fields.String(validate=validators.parse_ports),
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
        fields.String(validate=validators.validate_safe_url),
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
        fields.String(validate=validators.validate_address),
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
        return int(validators.database_of(self.redis_url.split(";")[0]))

    @property
    def redis_uses_sentinel(self) -> bool:
        return urlsplit(self.redis_url).scheme in validators.SENTINEL_SCHEMES

    @property
    def flower_listens_on(self) -> tuple[str, int]:
        return split_address(self.flower_address)

    @property
    def kubelet_port_range(self) -> range:
        return validators.parse_ports(self.kubelet_ports)

    @property
    def own_server_url(self) -> str:
        """The URL that a `serve` with these settings advertises."""
        scheme = "https" if self.server_tls_cert_file else "http"
        return self.server_url.rstrip("/") or f"{scheme}://{self.server_address}"

    @property
    def exec_commands(self) -> frozenset[str]:
        return frozenset(map(str.strip, self.allowed_exec_commands.split(","))) - {""}
