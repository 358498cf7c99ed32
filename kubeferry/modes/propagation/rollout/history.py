"""Numbers a rollout's revisions, says how each differs and ended, and trims them."""

from dataclasses import replace

from kubeferry.apis.rollout import Phase, RolloutStatus
from kubeferry.core.words import some
from kubeferry.modes.propagation.contents import RevisionContents


def with_outcome(state: RolloutStatus, outcome: str) -> RolloutStatus:
    """Records how the latest revision ended. One that has passed every stage stays Complete."""
    history = tuple(
        replace(each, outcome=outcome)
        if each.revision == state.revision and each.outcome != Phase.COMPLETE
        else each
        for each in state.history
    )
    return replace(state, history=history)


def trimmed(state: RolloutStatus, limit: int) -> RolloutStatus:
    in_use = {state.revision, state.stable_revision, *(pin.revision for pin in state.pins)}
    unused = [each for each in state.history if each.revision not in in_use]
    dropped = unused[: max(0, len(unused) - limit)]
    return replace(state, history=tuple(each for each in state.history if each not in dropped))


def describe_change(before: RevisionContents | None, after: RevisionContents) -> str:
    """Names objects, and never their content."""
    if before is None:
        return f"{len(after.stored)} objects"
    old, new = before.stored, after.stored
    changed = [each for key, each in new.items() if key in old and each.load() != old[key].load()]
    groups = {
        "changed": changed,
        "added": [each for key, each in new.items() if key not in old],
        "removed": [each for key, each in old.items() if key not in new],
    }
    phrases = [
        f"{verb} {some(f'{each.kind}/{each.key.name}' for each in group)}"
        for verb, group in groups.items()
        if group
    ]
    phrases += ["changed the overrides"] if before.overrides != after.overrides else []
    if before.target_namespaces != after.target_namespaces:
        phrases.append("changed the target namespaces")
    return "; ".join(phrases) or "no change of content"
