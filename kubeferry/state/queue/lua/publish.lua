-- If this policy or cluster has changed: logs that, and enqueues the policies and clusters that
-- depend on it. Returns the snapshot's version.
local digest = args.digest or false
if call('HGET', 'published', args.id) ~= digest then
  if digest then call('HSET', 'published', args.id, digest) else call('HDEL', 'published', args.id) end
  log_change(args.id)
  local is_cluster = args.own[(split(args.id))] == 'cluster'
  for _, id in ipairs(args.dependants) do
    if is_cluster then enqueue_for_cluster_change(id) else enqueue(id, 'live', true) end
  end
end
return reply(snapshot_version())
