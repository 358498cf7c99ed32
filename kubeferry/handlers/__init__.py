"""Turns watch events and lists into queued keys.

Each kind of watched object has a handler: sources, copies, secondary objects and kubeferry's own
objects. A handler works out which keys a change affects and enqueues them; it never writes to a
cluster. The `watch` process and the workers' resyncs share these handlers, so both treat a change
in the same way.
"""
