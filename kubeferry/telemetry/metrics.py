"""The Prometheus metrics.

No label names a source, a copy or a namespace, so the number of series does not grow with those.
"""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

RECONCILES = Counter(
    "kubeferry_reconciles_total",
    "Reconciles of a source, policy or cluster, by outcome: success, failure or postponed.",
    ["subject", "outcome"],
)
RECONCILE_SECONDS = Histogram(
    "kubeferry_reconcile_duration_seconds",
    "Time from taking a key until its slowest cluster has answered.",
    ["subject"],
    buckets=_SECONDS,
)
COPY_DELAY_SECONDS = Histogram(
    "kubeferry_copy_delay_seconds",
    "Time from a watch seeing a change until the copy is in sync, at the first attempt.",
    ["cluster"],
    buckets=_SECONDS,
)
RETRIES = Counter("kubeferry_retries_total", "Failures that will be tried again.", ["cluster"])
API_REQUESTS = Counter(
    "kubeferry_api_requests_total",
    "Requests to API servers. The code is `none` if there was no answer.",
    ["cluster", "method", "code"],
)
WATCH_RESTARTS = Counter(
    "kubeferry_watch_restarts_total",
    "Watches that had to list again, by cause: expired, refused or failed.",
    ["cluster", "cause"],
)
PATROL_FINDINGS = Counter(
    "kubeferry_patrol_findings_total",
    "What patrols found out of step: missing, different, orphan or stale.",
    ["policy", "finding"],
)
CHECK_RESULTS = Counter(
    "kubeferry_check_results_total",
    "Results of stages' checks, by state: Passed, Failed or Unknown.",
    ["policy", "check", "state"],
)
AGENTS = Gauge("kubeferry_agents_connected", "Agents that this replica of `serve` holds.")
AGENT_LOGINS = Counter(
    "kubeferry_agent_logins_total", "Agents' logins, by outcome: success or failure.", ["outcome"]
)
TUNNEL_BYTES = Counter(
    "kubeferry_tunnel_bytes_total",
    "Bytes that were sent to agents or received from them, without TLS and keepalives.",
    ["direction"],
)

# These describe the whole hub. Only `watch` serves them, and it reads them at each scrape.
QUEUE_DEPTH = Gauge(
    "kubeferry_queue_depth", "Keys that wait for a worker.", ["lane"], registry=None
)
QUEUE_AGE_SECONDS = Gauge(
    "kubeferry_queue_age_seconds", "How long the oldest key has waited.", ["lane"], registry=None
)
CLUSTER_UP = Gauge(
    "kubeferry_cluster_up",
    "0 while a cluster's work is parked because it fails, else 1.",
    ["cluster"],
    registry=None,
)
COPIES = Gauge(
    "kubeferry_copies",
    "Copies by state: synced, pending, held or failed.",
    ["cluster", "state"],
    registry=None,
)
COPY_HEALTH = Gauge(
    "kubeferry_copy_health",
    "Copies by health: Healthy, Unchecked, Progressing, Degraded or Unknown.",
    ["cluster", "health"],
    registry=None,
)
ROLLOUT_PHASE = Gauge(
    "kubeferry_rollout_phase",
    "1 for the phase of each rollout.",
    ["policy", "phase"],
    registry=None,
)
RELEASE_BLOCKED = Gauge(
    "kubeferry_release_blocked",
    "1 for each release that needs a user, although its rollout has not failed.",
    ["policy", "reason"],
    registry=None,
)
MANIFESTS_FAILING = Gauge(
    "kubeferry_manifests_failing",
    "1 for each policy with an entry that cannot be fetched or rendered.",
    ["policy"],
    registry=None,
)
APPROVAL_WAIT_SECONDS = Gauge(
    "kubeferry_approval_wait_seconds",
    "How long a rollout has been waiting for approval.",
    ["policy"],
    registry=None,
)
RECEIVER_FAILING = Gauge(
    "kubeferry_receiver_failing",
    "1 for each receiver that a policy cannot notify.",
    ["policy", "receiver"],
    registry=None,
)
REDIS_UP = Gauge("kubeferry_redis_up", "1 if Redis answered this scrape, else 0.", registry=None)
