"""What is remembered of each source and copy, and the permits to delete a copy.

Only hashes are kept, never content. They let a watch drop the event for kubeferry's own write (its
echo), and let a worker skip a copy that is in sync. `lua/_copies.lua` lists the Redis keys.
"""
