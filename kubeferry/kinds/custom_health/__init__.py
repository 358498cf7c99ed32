"""The health of custom resources, from their project's rule and from the usual conventions."""

from kubeferry.kinds.custom_health.verdict import judge

__all__ = ["judge"]
