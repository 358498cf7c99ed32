--[[ The lock on a key. It is a lease, so that a dead worker's keys are released.

key:ID
  lease    the token of the worker that is reconciling the key

state:ID, for each cluster
  rerun    a later reconcile had to skip that cluster, so the key runs again after the write

writing:ID  hash  cluster to the token of a slow write there, which has outlasted the key's lease
leases      zset  "DEST ID" by expiry, one for each of those tokens
]]

local function lease_holder(id, dest)
  if dest == '*' then return on('HGET', id, 'lease') end
  return call('HGET', 'writing:' .. id, dest)
end

local function end_lease(id, dest)
  call('ZREM', 'leases', dest .. ' ' .. id)
  if dest == '*' then
    on('HDEL', id, 'lease')
    local lane = on('HGET', id, 'dirty')
    if lane then add_waiting(id, lane) end
    for _, cluster in ipairs(call('SMEMBERS', 'seen-on:' .. id)) do observe_seen(id, cluster) end
    return
  end
  call('HDEL', 'writing:' .. id, dest)
  if state_of(id, dest).rerun then
    state_of(id, dest).rerun = nil
    save(id, dest)
    enqueue(id, 'live', true, dest)
  end
  observe_seen(id, dest)
end

-- Writes under a lost lease are unknown, so the copies that it covered are read again.
local function recover_lost_lease(id, dest)
  for _, cluster in ipairs(dest == '*' and call('HKEYS', 'state:' .. id) or {dest}) do
    for copy in pairs(state_of(id, cluster).copies or {}) do
      observe_copy(id, copy, {fingerprint = 'unknown'}, 'live')
    end
  end
  enqueue(id, 'live', true)
end
