// The fleet: apps by clusters, trouble first.

import { heading } from "../../components/blocks.js";
import {
  emptyPage,
  menu,
  offsetOf,
  pager,
  searchBox,
  standingChips,
} from "../../components/filters.js";
import { icon } from "../../components/icons.js";
import { noPolicies } from "../../components/states.js";
import { describeTally, total } from "../../components/status.js";
import { h } from "../../dom.js";
import { session } from "../../session.js";
import { counted, number } from "../../words.js";
import { columnsThatFit, fleetGrid } from "./grid.js";
import { waitingList } from "./waiting.js";

const ROWS = 50;

export function fleetView() {
  const [grid, waiting] = [fleetGrid(), waitingList()];

  function source({ search, health, kind, namespace, label, groupBy }) {
    const rows = { offset: offsetOf("offset"), limit: ROWS };
    const columns = { clusterOffset: offsetOf("clusterOffset"), clusterLimit: columnsThatFit() };
    const filters = { search, health, kind, namespace, label, groupBy };
    return { path: "/fleet", query: { ...filters, ...rows, ...columns } };
  }

  function draw(fleet, query) {
    const title = { title: "Fleet", actions: fleet.queue && queue(fleet.queue) };
    if (fleet.isEmpty) return [heading(title), h("div.card", noPolicies())];
    return [
      heading({ ...title, subtitle: summary(fleet) }),
      waiting(fleet),
      toolbar(fleet),
      h(
        "section.card.fleet",
        { "aria-label": "Apps" },
        h("header", standingChips(fleet.tally), columnPager(fleet, query)),
        fleet.rows.length ? grid(fleet, query.groupBy) : emptyPage(fleet.total, "/"),
        h("footer", pager("apps", "offset", ROWS, fleet.total)),
      ),
    ];
  }

  return { title: "Fleet", section: "Fleet", source, draw };
}

function summary({ tally, clusterTotal, clusterTally }) {
  const size = `${counted(total(tally), "app")} on ${counted(clusterTotal, "cluster")}`;
  const trouble = describeTally({ ...clusterTally, ok: 0 });
  return [size, trouble && [" · ", h("a", { href: "/clusters" }, `Clusters: ${trouble}`)]];
}

function queue({ live, bulk, running, error }) {
  const text = error
    ? "Queue: unknown"
    : `Queue: ${number(live + bulk)} waiting, ${number(running)} running`;
  if (!/^https?:\/\//.test(session.flowerUrl)) return h("span.queue", { title: error }, text);
  const link = { href: session.flowerUrl, target: "_blank", rel: "noreferrer" };
  return h("a.queue", { ...link, title: error || "Open Flower" }, text, icon("external"));
}

function toolbar({ namespaces, kinds, labels }) {
  const pairs = Object.entries(labels).flatMap(([key, values]) =>
    values.map((it) => `${key}=${it}`),
  );
  return h(
    "div.toolbar",
    { role: "search" },
    searchBox("Search apps, versions or clusters"),
    menu("Namespace", "namespace", "All namespaces", namespaces),
    menu("Kind", "kind", "All kinds", kinds),
    menu("Cluster label", "label", "All clusters", pairs),
    menu("Group by label", "groupBy", "Group by label", Object.keys(labels)),
  );
}

function columnPager({ clusterTotal, groupTotal }, { groupBy }) {
  const [noun, count] = groupBy ? ["groups", groupTotal] : ["clusters", clusterTotal];
  return pager(noun, "clusterOffset", columnsThatFit(), count);
}
