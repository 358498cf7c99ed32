// One cluster: its state, windows, apps and replica shares.

import { duration } from "../clock.js";
import { callout, card, facts, heading } from "../components/blocks.js";
import { confirmAction } from "../components/confirm.js";
import { pagedTable } from "../components/filters.js";
import { shareTable } from "../components/shares.js";
import { badge, cellStatus, describeTally, isCordoned, status } from "../components/status.js";
import { ago, brief, exact, labels, policyLink, version } from "../components/text.js";
import { h } from "../dom.js";
import { counted } from "../words.js";

const ACTIONS = [
  {
    label: "Uncordon",
    from: ["Cordoned", "Drained"],
    text: "The cluster can get new replicas and workloads again.",
  },
  {
    label: "Cordon",
    from: ["Open"],
    text: "The cluster keeps what it runs, and gets no more replicas of split workloads.",
  },
  {
    label: "Drain",
    from: ["Open", "Cordoned"],
    text: "Its replicas of split workloads move to other clusters. Other copies stay.",
    isDangerous: true,
  },
];

export function clusterView({ name }) {
  const source = () => ({ path: "/cluster", query: { name } });
  return { title: name, section: "Clusters", source, draw };
}

function draw(cluster) {
  const { name, standing, state, scheduling, message, shares } = cluster;
  return [
    heading({
      trail: [["Clusters", "/clusters"]],
      title: name,
      badges: [badge(standing, state), isCordoned(cluster) && badge(scheduling)],
      subtitle: `${cluster.role} with ${counted(cluster.apps.length, "app")}`,
      actions: cluster.may.update && buttons(cluster),
    }),
    standing !== "OK" && message && callout(standing, `${name} is not ready`, message),
    h(
      "div.columns",
      h(
        "div.stack",
        apps(cluster),
        shares.length > 0 &&
          card(
            { title: "Replica shares" },
            shareTable(shares, { App: (it) => policyLink(it.policy) }),
          ),
      ),
      h("div.stack", about(cluster), windows(cluster)),
    ),
  ];
}

function buttons({ name, scheduling, shares }) {
  const replicas = shares.reduce((sum, it) => sum + it.replicas, 0);
  const about = [
    ["Cluster", name],
    ["Runs", `${counted(replicas, "replica")} of ${counted(shares.length, "split workload")}`],
  ];
  return ACTIONS.filter((it) => it.from.includes(scheduling)).map((it) => {
    const request = { path: `/cluster/${it.label.toLowerCase()}`, body: { name } };
    const onclick = () =>
      confirmAction({ ...it, ...request, about, title: `${it.label} ${name}?` });
    return h("button", { key: it.label, onclick }, it.label);
  });
}

function apps({ name, apps, tally }) {
  if (!apps.length) return card({ title: "Apps" }, h("p.body.muted", "No app is placed here."));
  const columns = {
    App: (it) => policyLink(it.policy),
    Status: (it) => cellStatus(it, it.policy, name),
    Version: (it) => version(it.version),
    Copies: (it) => `${it.well}/${it.copies}`,
    Message: (it) => brief(it.message),
  };
  return card(
    { title: "Apps", aside: describeTally(tally) },
    pagedTable(apps, columns, { noun: "apps", size: 25, keyOf: (it) => it.policy }),
  );
}

function about(cluster) {
  const pairs = [
    ["State", status(cluster.standing, cluster.state)],
    ["Changed", ago(cluster.since)],
    ["Scheduling", cluster.scheduling],
    ["Kubernetes", cluster.kubernetesVersion],
    ["Connection", cluster.connection],
    ["Agent version", cluster.agentVersion],
    ["Peering", cluster.peering],
    ["Labels", labels(cluster.labels)],
  ];
  return card({ title: "Details" }, h("div.body", facts(pairs)));
}

function windows({ windows, windowsFault, closed, opensAt }) {
  const aside = closed ? status("Closed") : status("OK", "Open");
  return card(
    { title: "Windows", aside },
    h(
      "div.body.stack",
      windowsFault && callout("Failed", "The windows are invalid", windowsFault),
      closed && opensAt && h("p", "Changes can arrive again ", ago(opensAt), "."),
      facts(windows.map((it) => [it.kind, describeWindow(it)])),
      !windows.length && !closed && h("p.muted", "Changes may arrive at any time."),
    ),
  );
}

function describeWindow({ schedule, durationSeconds, start, until, timeZone }) {
  if (schedule)
    return [h("code", schedule), ` for ${duration(durationSeconds)} (${timeZone || "UTC"})`];
  return [start && h("div", `from ${exact(start)}`), until && h("div", `until ${exact(until)}`)];
}
