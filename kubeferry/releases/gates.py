"""What keeps a stage from starting or passing. Every gate fails closed."""

from dataclasses import replace

from kubeferry.apis import marks
from kubeferry.apis.rollout import LAST_STAGE, Phase, RolloutStatus, Stage
from kubeferry.core.words import some
from kubeferry.releases.decisions import Notice
from kubeferry.releases.situation import Situation


def after_approval(state: RolloutStatus, approval: str) -> tuple[RolloutStatus, list[Notice]]:
    """Acts on the annotation `STAGE@REVISION`. A value counts only when it is first seen."""
    if approval == state.handled_approval:
        return state, []
    state, named = replace(state, handled_approval=approval), approval.partition(" ")[0]
    stage, _, revision = named.partition("@")
    if state.phase == Phase.AWAITING_APPROVAL and named == f"{state.stage}@{state.revision}":
        return replace(state, approved=(*state.approved, stage)), []
    is_used = stage in state.approved or (revision.isdecimal() and int(revision) < state.revision)
    message = f"{marks.APPROVE} is ignored, because {named[:80]} was not waiting for approval"
    return state, [Notice("ApprovalIgnored", message, True)] if approval and not is_used else []


def needs_approval(state: RolloutStatus, stage: Stage, seen: Situation) -> bool:
    if stage is not LAST_STAGE or stage.name in state.approved:
        return stage.approval and stage.name not in state.approved
    # A cluster in no stage must not escape the approval of a stage that was skipped.
    return any(each.approval and each.name not in state.approved for each in seen.spec.stages)


def empty_stage(seen: Situation) -> tuple[str, str] | None:
    """Returns the first stage that names an unknown cluster or has none, and says which."""
    for stage, names in seen.stages[:-1]:
        known = seen.registered
        unknown = [name for name in stage.clusters or () if known is not None and name not in known]
        if not stage.allow_empty and (unknown or not names):
            lack = (
                f"names {some(unknown)}, which is no RemoteCluster" if unknown else "has no cluster"
            )
            return (
                stage.name,
                f"stage {stage.name} {lack}; correct the stage, or set its allowEmpty",
            )
    return None


def earlier_trouble(stage: Stage, seen: Situation) -> str:
    """Returns which clusters of the stages before this one are no longer known to be healthy."""
    for earlier, names in seen.stages:
        if earlier is stage:
            break
        if ailing := [it for it in names if not (seen.clusters[it].is_done or it in seen.excused)]:
            return f"{whom(ailing, seen)} of stage {earlier.name} to be healthy again"
    return ""


def lacks_pods(stage: Stage, witnesses: list[str], seen: Situation) -> bool:
    """Whether the stage runs no Pod of the revision, although a later stage would."""
    if stage.allow_empty or any(map(seen.runs_pods, witnesses)):
        return False
    position = [each for each, _ in seen.stages].index(stage)
    return any(seen.runs_pods(name) for _, names in seen.stages[position + 1 :] for name in names)


def whom(names: list[str], seen: Situation) -> str:
    reasons = {name: seen.clusters[name].unavailable_reason for name in names}
    return some(f"{name} ({why})" if why else name for name, why in reasons.items())
