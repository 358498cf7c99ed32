-- Takes the lease on a key. If it is taken, its holder will run the key once more.
local id = args.id
local holder = on('HGET', id, 'holder *')
on('HSETNX', id, 'gvr', args.gvr)
if holder and holder ~= args.token then
  mark(id, 'live', true)
  return reply(false)
end

local lane = on('HGET', id, 'dirty')
local marked_at = lane and call('ZSCORE', 'dirty:' .. lane, id)
local patrol = on('HGET', id, 'patrol')
if not holder then
  if lane then
    dequeue(id, lane)
    call('ZREM', 'dirty:' .. lane, id)
    local sent = tonumber(call('ZSCORE', 'sent:' .. lane, id) or 0)
    call('ZREM', 'sent:' .. lane, id)
    if sent > tonumber(call('GET', 'newest-started') or 0) then
      call('SET', 'newest-started', sent)
    end
  end
  -- A key that is not dirty was asked for by name, which counts as a change.
  if on('HDEL', id, 'fresh') == 1 or not lane then
    for _, dest in ipairs(fields(id, 'failures')) do call('ZREM', 'timers', dest .. ' ' .. id) end
  end
  call('ZREM', 'timers', '* ' .. id)
  on('HDEL', id, 'dirty', 'patrol')
  on('HSET', id, 'holder *', args.token)
  call('ZADD', 'leases', now + args.lease, '* ' .. id)
end

local backing_off = {}
for _, dest in ipairs(fields(id, 'failures')) do
  if call('ZSCORE', 'timers', dest .. ' ' .. id) then backing_off[#backing_off + 1] = dest end
end
return reply({
  lane = lane or 'live',
  waited = marked_at and now - tonumber(marked_at) or 0,
  patrol = patrol,
  state = on('HGETALL', id),
  backing_off = backing_off,
  sick = call('SMEMBERS', 'sick'),
  view = view_version(),
})
