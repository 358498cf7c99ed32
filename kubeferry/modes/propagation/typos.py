"""Detects an edit that adds an unknown cluster or kind to an override."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from kubeferry.apis.remotecluster import Cluster
from kubeferry.core.errors import KubeferryError
from kubeferry.core.hashing import digest
from kubeferry.modes.propagation.types import PropagationSpec
from kubeferry.modes.propagation.types.sources import Target
from kubeferry.sdk.checks import Checks, Selector


class OverrideNames:
    def __init__(
        self,
        checks: Checks,
        spec: PropagationSpec,
        placed: Mapping[str, Cluster],
        kinds: Collection[tuple[str, str]],
    ) -> None:
        """`kinds` has the apiVersion and kind of everything that the policy places."""
        self._checks = checks
        self._kinds = kinds
        #: No existing copy is changed until the typo is fixed.
        self.has_typo = False
        for number, override in enumerate(spec.overrides):
            field, kind = f"spec.overrides[{number}]", override.target.kind
            checks.check_names(field, override)
            for name in override.clusters or ():
                self._check_name(["cluster", name], name in checks.context.clusters)
            if kind and not self._check_kind(override.target):
                named = " in ".join(filter(None, (kind, override.target.api_version)))
                checks.add_problem("UnknownKind", f"{field}.target: the hub has no kind {named}")
            # An unknown cluster is reported as a problem already.
            are_known = checks.context.clusters.keys() >= set(override.clusters or ())
            applies = any(override.includes(each.name, each.labels) for each in placed.values())
            if are_known and not applies:
                checks.warnings.append(f"{field} applies to none of the policy's clusters")

    def _check_name(self, value: object, exists: bool) -> None:
        """Records a typo if an edit has added a name that does not exist.

        A name that existed when it was added is not a typo, even if it was deleted later.
        """
        selector = Selector(digest(value), "an override has a typo", lambda _: exists)
        self._checks.selectors.append(selector)
        self.has_typo |= not (exists or self._checks.policy.has_accepted(selector.id))

    def _check_kind(self, target: Target) -> bool:
        """Returns False if an edit has added a kind that the hub does not serve."""
        value = ["kind", target.api_version, target.kind]
        # Finding a kind can take many requests, so an accepted kind is not looked up again.
        is_known = self._checks.policy.has_accepted(digest(value)) or self._is_served(target)
        self._check_name(value, is_known)
        return is_known

    def _is_served(self, target: Target) -> bool:
        if any(target.kind == kind and target.api_version in ("", at) for at, kind in self._kinds):
            return True
        with suppress(KubeferryError):
            if target.api_version:
                return bool(
                    self._checks.context.find_type(
                        target.api_version, lambda each: each.kind == target.kind
                    )
                )
            return self._checks.context.serves_kind(target.kind)
        return False
