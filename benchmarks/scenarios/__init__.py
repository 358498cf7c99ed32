"""Each scenario has a sandbox of its own, and yields its figures."""

from benchmarks.scenarios import (
    agent,
    charts,
    churn,
    edits,
    fleet,
    following,
    health,
    idle_agents,
    joins,
    large,
    mobile,
    namespaces,
    page,
    policies,
    rollouts,
    stages,
    status,
    tenants,
    throughput,
    upsets,
    workers,
)

#: In the order in which they run.
SCENARIOS = {
    "throughput": throughput.measure,
    "far": throughput.measure_far,
    "edits": edits.measure,
    "large": large.measure,
    "tenants": tenants.measure,
    "joins": joins.measure,
    "namespaces": namespaces.measure,
    "stages": stages.measure,
    "refresh": charts.measure_refresh,
    "charts": charts.measure_installs,
    "renders": charts.measure_renders,
    "status": status.measure,
    "page": page.measure,
    "agent": agent.measure,
    "idle-agents": idle_agents.measure,
    "churn": churn.measure,
    "policies": policies.measure,
    "following": following.measure,
    "health": health.measure,
    "fleet": fleet.measure,
}
#: It runs beside those after it, which count CPU time and requests, or wait for it to end.
BACKGROUND = "churn"
#: These run only when they are named. `rollouts` and `mobile` are slow; the rest have no target.
EXTRA = {
    "rollouts": rollouts.measure,
    "mobile": mobile.measure,
    "upsets": upsets.measure,
    "workers": workers.measure,
}
