-- A ping of the cluster has succeeded. Enqueues some of the keys that waited for it, and returns
-- whether any are left.
call('SREM', 'unreachable', args.cluster)
local left = 0
for _, which in ipairs({'parked', 'deferred'}) do
  resume(which, args.cluster, window)
  left = left + call('EXISTS', which .. ':' .. args.cluster)
end
return reply(left > 0)
