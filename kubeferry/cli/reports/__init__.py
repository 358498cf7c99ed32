"""Prints the reports that `kubeferry.fleet` returns.

These modules are slow to import, so a verb imports its report only when it runs.
"""
