"""The annotations that tell Helm, Argo CD and Flux not to delete an object."""

from collections.abc import Mapping

from kubeferry.apis import marks
from kubeferry.apis.removals import MOST_KEPT, hash_of
from kubeferry.core.keys import Object

# Argo CD's `confirm` needs an approval in Argo CD, which kubeferry cannot ask for. So it means
# keep.
_VALUES = {
    "helm.sh/resource-policy": ("keep",),
    "argocd.argoproj.io/sync-options": (
        *("Prune=false", "Delete=false"),
        *("Prune=confirm", "Delete=confirm"),
    ),
    "kustomize.toolkit.fluxcd.io/prune": ("disabled",),
}


def keep_annotation(obj: Object) -> str:
    """Returns the annotation that protects the object, as `name: value`, or ""."""
    # Flux also accepts its annotation as a label.
    for metadata in (marks.annotations(obj), marks.labels(obj)):
        for name, values in _VALUES.items():
            given = {each.strip().lower() for each in metadata.get(name, "").split(",")}
            for value in values:
                if value.lower() in given:
                    return f"{name}: {value}"
    return ""


def kept_sources(recorded: str, changes: Mapping[str, bool]) -> str:
    """Returns the new `status.keptSources`. `changes` says by ID whether a source is to be kept."""
    changed = {hash_of(source_id): is_kept for source_id, is_kept in changes.items()}
    earlier = [each for each in recorded.split() if changed.get(each, True)]
    added = sorted({each for each, is_kept in changed.items() if is_kept}.difference(earlier))
    return " ".join([*earlier, *added][-MOST_KEPT:])
