"""The API for writing a sync mode. docs/reference/sdk.md describes it.

A mode supplies a `Syncer`, which reads a source and returns the copies that should exist. The
engine does all the writing. So every mode gets the same safety checks, and can be tested without a
cluster.

The names here and in `kubeferry.sdk.testing` are public. The other modules of this package are not.
"""

from kubeferry.apis.footprint import Footprint
from kubeferry.apis.health import CopyHealth, Health
from kubeferry.apis.model import ListOf, Model, Nested
from kubeferry.apis.model import declare as spec_field
from kubeferry.apis.placement import Placement
from kubeferry.apis.pruning import PrunedSpec as Spec
from kubeferry.apis.selectors import LabelSelector, Scope
from kubeferry.core.keys import GVR, HUB, Key, Object
from kubeferry.kinds.portable import portable
from kubeferry.sdk.checks import Problem
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import Desired, DesiredCopy, RenderError, RequeueAfter, Skip, Warn
from kubeferry.sdk.mode import KindRules, Mode, policy_kind
from kubeferry.sdk.syncer import Declaration, MapsChanges, Orphans, Syncer, WritesBack
from kubeferry.sdk.write_back import CopyObservation, SetStatus, SourceAction

__all__ = [
    "GVR",
    "HUB",
    "CopyHealth",
    "CopyObservation",
    "Declaration",
    "Desired",
    "DesiredCopy",
    "Footprint",
    "Health",
    "Key",
    "KindRules",
    "LabelSelector",
    "ListOf",
    "MapsChanges",
    "Mode",
    "Model",
    "Nested",
    "Object",
    "Orphans",
    "Placement",
    "Problem",
    "Read",
    "RenderError",
    "RequeueAfter",
    "Scope",
    "SetStatus",
    "Skip",
    "SourceAction",
    "Spec",
    "Syncer",
    "Warn",
    "WritesBack",
    "policy_kind",
    "portable",
    "spec_field",
]
