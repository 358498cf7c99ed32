-- Makes keys dirty, on `dests` alone if there are any.
-- The policies in `pending_for` are not Ready until these keys are reconciled.
local dests = args.dests and #args.dests > 0 and args.dests or {'*'}
for _, key in ipairs(args.keys) do
  if key.gvr then on('HSETNX', key.id, 'gvr', key.gvr) end
  if on('EXISTS', key.id) == 1 then
    for _, dest in ipairs(dests) do enqueue(key.id, args.lane, true, dest) end
    for _, policy in ipairs(args.pending_for) do add_pending(key.id, policy) end
  end
end
return reply(true)
