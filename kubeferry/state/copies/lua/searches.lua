--[[ When each cluster is next searched for ownerless copies.

searches:KIND  zset    clusters by due time. KIND is `all` types, or the `known` types that had some
ownerless      string  what the last search found on the hub, which has no RemoteCluster to store it
]]
local schedule_name = 'searches:' .. args.kind

-- Sets due times. `mode` is LT to bring a search forward, or NX to leave a planned one as it is.
for cluster, delay in pairs(args.schedule or {}) do
  call('ZADD', schedule_name, args.mode, now + delay, cluster)
end

-- Ends a search. If the due time has changed since `claim`, it is a newer request and is kept.
if args.finish and tonumber(call('ZSCORE', schedule_name, args.finish)) == args.claim then
  call('ZREM', schedule_name, args.finish)
  if args.after then call('ZADD', schedule_name, now + args.after, args.finish) end
end

-- Claims one due search. It falls due again after `claim_for`, in case its worker dies.
local due = args.claim_for and call('ZRANGEBYSCORE', schedule_name, 0, now, 'LIMIT', 0, 1)[1]
if not due then return reply(false) end
call('ZADD', schedule_name, now + args.claim_for, due)
return reply({due, now + args.claim_for})
