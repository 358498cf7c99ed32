"""Finds unwanted copies and prunes them, by deleting or orphaning them.

A deletion cannot be undone, so `proof` plans again from live reads before `unwanted` prunes a copy.
`inventory` counts copies for the prune guard, which stops mass deletions.
"""
