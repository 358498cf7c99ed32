"""Makes one copy on a cluster match its plan.

`applier` checks who owns the object, and writes only if it has drifted. Each write is conditional
on what was last seen, so a concurrent change is never overwritten unseen. `writer` uses server-side
apply, and `rewrite` covers the changes that an apply cannot make.
"""
