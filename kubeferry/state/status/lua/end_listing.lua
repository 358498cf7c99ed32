-- Records that all of a policy's sources have been enqueued. If the listing was dropped meanwhile,
-- the policy runs again instead.
local listing = 'listing:' .. args.policy
if call('HEXISTS', listing, 'begun') == 1 then
  call('HSET', listing, 'revision', args.revision)
  note_settled(args.policy)
  -- The reconcile that has listed writes the status, and the pending keys' reports wake the next.
  if call('EXISTS', 'pending:' .. args.policy) == 1 then call('ZREM', 'timers', '* ' .. args.policy) end
  if args.repeated then call('HSET', listing, 'repeat', 1) end
else
  enqueue(args.policy, 'live', true)
end
return reply(true)
