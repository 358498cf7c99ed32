"""Rules that Reflection and Tenants share, because both run Pods in another cluster.

`pods` builds a Pod's copy and the status to write back, with `edits` and `conditions`. `nodes`
builds a virtual Node. `events` copies Events about a copy to its source. `services` drops the
fields of Services and endpoints that are valid only in the source's cluster.
"""
