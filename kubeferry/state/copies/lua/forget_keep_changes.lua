-- Forgets the changes that a policy's status has recorded, unless the source has changed again.
for _, change in ipairs(args.changes) do
  if call('HGET', 'kept:' .. args.policy, change[1]) == tostring(change[2]) then
    call('HDEL', 'kept:' .. args.policy, change[1])
  end
end
return reply(true)
