// Every policy of every kind, as a list.

import { heading, table } from "../components/blocks.js";
import { chips, emptyPage, menu, offsetOf, pager, searchBox } from "../components/filters.js";
import { noPolicies } from "../components/states.js";
import { STANDINGS, policyState, status, tallySummary } from "../components/status.js";
import { brief, version } from "../components/text.js";
import { h } from "../dom.js";
import { policyUrl } from "../router.js";

const ROWS = 50;

const COLUMNS = {
  Name: (it) =>
    h("div.named", h("a.name", { href: policyUrl(it.policy) }, it.name), h("small", it.namespace)),
  Kind: (it) => it.kind,
  Status: (it) => status(...policyState(it)),
  Version: (it) => version(it.version),
  Clusters: (it) => tallySummary(it.tally),
  Message: (it) => brief(it.message),
};

export function policiesView() {
  const source = ({ search, health, kind, namespace }) => ({
    path: "/policies",
    query: { search, health, kind, namespace, offset: offsetOf("offset"), limit: ROWS },
  });
  return { title: "Policies", section: "Policies", source, draw };
}

function draw({ policies, total, kinds }) {
  const title = heading({ title: "Policies", subtitle: "Everything that kubeferry keeps in sync" });
  if (!Object.keys(kinds).length) return [title, h("div.card", noPolicies())];
  return [
    title,
    h(
      "div.toolbar",
      { role: "search" },
      searchBox("Search policies"),
      menu("Health", "health", "Any health", STANDINGS),
    ),
    h(
      "section.card",
      h("header", chips("Kind", "kind", kinds)),
      policies.length ? table(policies, COLUMNS, (it) => it.policy) : emptyPage(total, "/policies"),
      h("footer", pager("policies", "offset", ROWS, total)),
    ),
  ];
}
