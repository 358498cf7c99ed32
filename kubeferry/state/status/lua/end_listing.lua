-- Records that all of a policy's sources have been enqueued. If the listing was dropped meanwhile,
-- the policy runs again instead.
local listing = 'listing:' .. args.policy
if call('HEXISTS', listing, 'begun') == 1 then
  call('HSET', listing, 'revision', args.revision)
  note_settled(args.policy)
  if call('EXISTS', 'pending:' .. args.policy) == 1 then
    -- The reconcile that has listed sets its own timer when it ends, so an earlier one is not needed.
    call('ZREM', 'timers', '* ' .. args.policy)
    debounce_status(args.policy)
  end
  if args.repeated then call('HSET', listing, 'repeat', 1) end
else
  enqueue(args.policy, 'live', true)
end
return reply(true)
