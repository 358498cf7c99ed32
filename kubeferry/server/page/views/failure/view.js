// Why an app fails on one cluster. The member is read once, and again only at a click.

import { callout, heading } from "../../components/blocks.js";
import { empty, whenRead } from "../../components/states.js";
import { badge, cellState } from "../../components/status.js";
import { ago, objectName, version } from "../../components/text.js";
import { h } from "../../dom.js";
import { Reading } from "../../reading.js";
import { clusterUrl, policyUrl } from "../../router.js";
import { parseRef, spaced } from "../../words.js";
import { logViewer } from "./logs.js";
import { unhealthyObject } from "./objects.js";

export function failureView({ policy: ref, cluster }) {
  const { name } = parseRef(ref);
  const reading = new Reading("/failure", { policy: ref, cluster });
  const logs = logViewer(ref, cluster);
  let seen = null;

  function draw(policy) {
    if (reading.data !== seen) {
      seen = reading.data;
      logs.show(seen?.logs);
    }
    const here = policy.clusters.find((it) => it.name === cluster);
    const again = { onclick: () => reading.read(), "aria-busy": String(reading.isLoading) };
    const verb = reading.data?.memberError ? "Tried " : "Read ";
    return [
      heading({
        trail: [
          ["Fleet", "/"],
          [name, policyUrl(ref)],
        ],
        title: `${name} on ${cluster}`,
        badges: here && badge(...cellState(here)),
        subtitle: [
          here?.version && ["Runs ", version(here.version), " · "],
          reading.data ? [verb, ago(reading.readAt)] : "Not read yet",
        ],
        actions: [
          h("a.button", { href: clusterUrl(cluster) }, "View cluster"),
          h("a.button", { href: policyUrl(ref) }, "View release"),
          h("button", again, "Read again"),
        ],
      }),
      !reading.data && here?.message && callout(here.standing, "The hub's record", here.message),
      whenRead(reading, `Reading ${cluster}`, report),
    ];
  }

  function report({ recorded, objects, memberError }) {
    return [
      withoutRepeats(recorded, objects).map(record),
      memberError && callout("Unknown", `${cluster} could not be read`, memberError),
      !memberError &&
        recorded.some((it) => it.state === "RolledBack") &&
        h("p.muted", "A rollback removes the Pods that failed. This is what runs there now."),
      objects.map((it) => unhealthyObject(it, logs)),
      !objects.length &&
        !memberError &&
        h("div.card", empty("check", `No object on ${cluster} is unhealthy now`)),
      logs.draw(),
    ];
  }

  const source = () => ({ path: "/policy", query: { policy: ref } });
  return { title: `${name} on ${cluster}`, section: "Fleet", source, draw, close: logs.stop };
}

/** A revision's failure always stays. A copy's does not, if the same cause is shown already. */
function withoutRepeats(recorded, objects) {
  const cause = (it) => `${objectName(it)}: ${it.message}`;
  const shown = new Set([...objects, ...recorded.filter((it) => it.revision)].map(cause));
  return recorded.filter((it) => it.revision || !shown.has(cause(it)));
}

function record(it) {
  const state = it.revision
    ? `Revision ${it.revision}: ${spaced(it.state).toLowerCase()}`
    : spaced(it.state);
  return callout(it.state, [state, objectName(it)].filter(Boolean).join(" · "), it.message);
}
