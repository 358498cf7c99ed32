-- Takes the lease on a key. If another worker has the lease, the key will run again after it.
-- A bulk key makes a batch with those of its type and namespace that wait behind it, up to `size` keys.
-- If `size` is 0, the worker is full, and the bulk key goes back to the front of its flow.

-- Returns the DESTs to reconcile, or false for all of them. Ends the backoff of those that changed.
local function take_dirty(id, was_dirty)
  local dirty, dests, has_changed = call('HGETALL', 'dirty-on:' .. id), {}, {}
  call('DEL', 'dirty-on:' .. id)
  local is_whole = not was_dirty or #dirty == 0 or is_own_kind(id) or on('HEXISTS', id, 'incomplete') == 1
  for at = 1, #dirty, 2 do
    dests[#dests + 1], has_changed[dirty[at]] = dirty[at], dirty[at + 1] == 'changed'
    is_whole = is_whole or dirty[at] == '*'
  end
  -- A task that a user sent, for a key that was not dirty, counts as a change.
  has_changed['*'] = has_changed['*'] or not was_dirty
  return not is_whole and dests, has_changed
end

local function read_states(id, dests)
  if not dests then return call('HGETALL', 'state:' .. id), call('HKEYS', 'writing:' .. id) end
  local found, busy = {}, {}
  for _, dest in ipairs(dests) do
    found[#found + 1] = dest
    found[#found + 1] = call('HGET', 'state:' .. id, dest) or '{}'
    if lease_holder(id, dest) then busy[#busy + 1] = dest end
  end
  return found, busy
end

local function take(id, token)
  local lane, patrol = unpack(on('HMGET', id, 'dirty', 'patrol'))
  local enqueued_at = lane and call('ZSCORE', 'dirty:' .. lane, id)
  local only, has_changed = take_dirty(id, lane)
  if lane then
    remove_waiting(id, lane)
    call('ZREM', 'dirty:' .. lane, id)
    local sent = tonumber(call('ZSCORE', 'sent:' .. lane, id) or 0)
    call('ZREM', 'sent:' .. lane, id)
    if sent > 0 and sent > tonumber(call('GET', 'newest-started') or 0) then
      call('SET', 'newest-started', sent)
    end
  end
  if not only then call('ZREM', 'timers', '* ' .. id) end
  local whole = on('HGETALL', id)
  on('HDEL', id, 'dirty', 'patrol', 'urgent', 'new')
  on('HSET', id, 'lease', token, 'incomplete', token)
  call('ZADD', 'leases', now + args.lease, '* ' .. id)

  local dests, busy = read_states(id, only)
  local backing_off = {}
  for at = 1, #dests, 2 do
    local dest = dests[at]
    -- A text search avoids decoding the state of every cluster that is in sync.
    if dests[at + 1]:find('"failures"', 1, true) and state_of(id, dest).failures then
      if has_changed['*'] or has_changed[dest] then
        call('ZREM', 'timers', dest .. ' ' .. id)
      elseif call('ZSCORE', 'timers', dest .. ' ' .. id) then
        backing_off[#backing_off + 1] = dest
      end
    end
  end
  return {
    id = id,
    token = token,
    lane = lane or 'live',
    waited = enqueued_at and now - tonumber(enqueued_at) or 0,
    patrol = patrol,
    only = only,
    whole = whole,
    dests = dests,
    busy = busy,
    backing_off = backing_off,
  }
end

local function batch_of(id)
  local kind, name = split(id)
  return kind .. ':' .. (name:match('^(.*)/') or '')
end

local id = args.id
on('HSETNX', id, 'gvr', args.gvr)
if lease_holder(id, '*') then
  enqueue(id, 'live', true)
  return reply(false)
end

local state = on('HMGET', id, 'dirty', 'urgent')
local is_bulk = state[1] == 'bulk' and not (state[2] or is_own_kind(id))
if is_bulk and args.size == 0 then
  if call('ZREM', 'sent:bulk', id) == 1 then add_waiting(id, 'bulk', true) end
  call('SET', 'full', 1, 'PX', args.lease)
  return reply(false)
end

local grants = {take(id, args.token)}
if is_bulk and args.size > 1 then
  for _, other in ipairs(call('ZRANGE', 'waiting:bulk:' .. flow_of(id), 0, args.size - 2)) do
    if batch_of(other) == batch_of(id) then
      grants[#grants + 1] = take(other, args.token .. '-' .. #grants)
    end
  end
end
return reply({grants = grants, unreachable = call('SMEMBERS', 'unreachable'), snapshot = snapshot_version()}, is_bulk)
