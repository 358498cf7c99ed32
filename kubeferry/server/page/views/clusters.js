// Members, peers and tenants, as a list.

import { heading, table } from "../components/blocks.js";
import { chips, emptyPage, offsetOf, pager, searchBox } from "../components/filters.js";
import { empty } from "../components/states.js";
import { isCordoned, status, tallySummary } from "../components/status.js";
import { clusterLink, labels } from "../components/text.js";
import { h } from "../dom.js";

const ROWS = 50;

const COLUMNS = {
  Name: (it) => clusterLink(it.name),
  Role: (it) => [it.role, it.peering && h("small", ` peering: ${it.peering}`)],
  State: (it) =>
    h(
      "div.states",
      { title: it.message },
      status(it.standing, it.state),
      isCordoned(it) && status(it.scheduling),
      it.closed && status("Closed", "Window closed"),
    ),
  Apps: (it) => tallySummary(it.tally),
  Kubernetes: (it) => it.kubernetesVersion,
  Labels: (it) => labels(it.labels),
};

export function clustersView() {
  const source = ({ search, role, label }) => ({
    path: "/clusters",
    query: { search, role, label, offset: offsetOf("offset"), limit: ROWS },
  });
  return { title: "Clusters", section: "Clusters", source, draw };
}

function draw({ clusters, total, roles }) {
  const title = heading({ title: "Clusters", subtitle: "Members, peers and tenants of this hub" });
  if (!Object.keys(roles).length) return [title, h("div.card", noClusters())];
  return [
    title,
    h("div.toolbar", { role: "search" }, searchBox("Search clusters")),
    h(
      "section.card",
      h("header", chips("Role", "role", roles)),
      clusters.length ? table(clusters, COLUMNS, (it) => it.name) : emptyPage(total, "/clusters"),
      h("footer", pager("clusters", "offset", ROWS, total)),
    ),
  ];
}

function noClusters() {
  return empty(
    "box",
    "No clusters to show",
    h("p", "You see the clusters that your apps are placed on."),
    h("p", "An admin adds a cluster with ", h("code", "kubeferry join"), "."),
  );
}
