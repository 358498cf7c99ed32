// What someone who opens a release must know first, with the next step beside it.

import { callout } from "../../components/blocks.js";
import { ago, objectName } from "../../components/text.js";
import { h } from "../../dom.js";
import { failureUrl } from "../../router.js";
import { counted, listed, spaced } from "../../words.js";
import { approve, prune } from "./actions.js";

const NEEDS_ROLE = h("small", "Needs the role ", h("code", "kubeferry-approve"));

export function notices(policy) {
  const { held, waits, warnings } = policy;
  const found = [
    policy.deleting &&
      callout("Deleting", "This policy was deleted", "It stays until its copies are withdrawn."),
    trouble(policy),
    policy.canApprove && approval(policy),
    held && heldCopies(policy),
    waits.filter((it) => !isFailingFor(it, policy)).map(wait),
    warnings
      .filter((it) => !waits.some((each) => it.endsWith(each.waitsFor)))
      .map((it) => callout("Held", "Warning", it)),
  ];
  return found.flat().some(Boolean) && h("div.stack", found);
}

function trouble({ policy, rollout, suspended, standing, state, message, clusters, held }) {
  const why = (cluster) => h("a.button", { href: failureUrl(policy, cluster) }, "See why");
  if (suspended) {
    return callout(
      "Suspended",
      "Suspended",
      "Nothing is released or repaired until it is resumed.",
    );
  }
  if (rollout?.failure) {
    const { cluster } = rollout.failure;
    const cause = [objectName(rollout.failure), rollout.failure.message].filter(Boolean).join(": ");
    return callout(
      "Failed",
      `Revision ${rollout.revision} failed on ${cluster}`,
      cause,
      why(cluster),
    );
  }
  if (["Paused", "RollingBack", "RolledBack", "RollbackFailed"].includes(rollout?.phase)) {
    return callout(rollout.phase, spaced(rollout.phase), rollout.message);
  }
  if (!["Failing", "Unknown"].includes(standing) || (held && state === "PruneHeld")) return null;
  const failing = clusters.find((it) => it.standing === "Failing");
  const action = failing && why(failing.name);
  if (state !== rollout?.phase) return callout(standing, spaced(state), message, action);
  // The message is about the rollout's progress, so the clusters must explain the trouble.
  const names = clusters.filter((it) => it.standing === standing).map((it) => it.name);
  const title = `${standing} on ${counted(names.length, "cluster")}`;
  return callout(standing, title, listed(names), action);
}

function approval(policy) {
  const { revision, stage } = policy.rollout;
  return callout(
    "AwaitingApproval",
    `Revision ${revision} waits for approval to enter ${stage}`,
    "Review what would change below.",
    policy.may.approve ? approve(policy) : NEEDS_ROLE,
  );
}

function heldCopies(policy) {
  const { count, digest } = policy.held;
  const text = digest
    ? "Their deletion may be an accident, so it waits for a person."
    : "More may be found.";
  const action = policy.may.approve ? digest && prune(policy) : NEEDS_ROLE;
  return callout("Held", `The prune guard holds ${counted(count, "copy", "copies")}`, text, action);
}

/** `trouble` has said so already. */
function isFailingFor({ reason, waitsFor }, { standing, state, message, rollout }) {
  const isShown = standing === "Failing" && !rollout?.failure;
  return isShown && state === reason && message.includes(waitsFor);
}

function wait({ reason, waitsFor, opensAt, clusters }) {
  const text = opensAt ? ["It opens ", ago(opensAt), "."] : `Waiting for ${waitsFor}.`;
  return callout("Pending", `${spaced(reason)}: ${listed(clusters)}`, text);
}
