-- Stores the reports that were made under some leases, and ends the leases. A cluster that is still
-- being written to (`unfinished`) gets a lease of its own, which a later call ends.
local PING_DELAY = 500

-- Waiting work is resumed by the cluster's controller, after a ping.
local function ping_soon(cluster)
  local registration = args.registration.id .. cluster
  -- The hub has no RemoteCluster, but its waiting keys are resumed in the same way.
  on('HSETNX', registration, 'gvr', args.registration.gvr)
  schedule(registration, '*', PING_DELAY)
end

-- Parks or defers the key if its report asks for that, and resumes others if the cluster took work.
local function control_flow(id, cluster, step)
  local is_unreachable = call('SISMEMBER', 'unreachable', cluster) == 1
  local state = state_of(id, cluster)
  if state.deferred then call('SREM', 'deferred-on:' .. id, cluster) end
  state.parked, state.deferred = nil, nil
  if step == 'unreachable' then
    if set_unreachable(cluster) then ping_soon(cluster) end
  elseif step == 'deferred' and is_unreachable then
    enqueue(id, 'bulk', false, cluster)
  elseif step == 'parked' or step == 'deferred' then
    state[step] = true
    call('SADD', step .. ':' .. cluster, id)
    if state.deferred then call('SADD', 'deferred-on:' .. id, cluster) end
    if not is_unreachable then ping_soon(cluster) end
  end
  -- Each report resumes two waiting keys, so work speeds up for as long as the cluster keeps up.
  if step ~= 'deferred' then resume('deferred', cluster, 2) end
  if step == 'done' and not is_unreachable and not is_own_kind(id) then
    resume('parked', cluster, 2)
  end
end

local function store_report(id, token, permit, report)
  local dest = report.dest
  local state = state_of(id, dest)
  if report.step == 'rerun' then
    if not lease_holder(id, dest) then return enqueue(id, 'live', true, dest) end
    state.rerun = true
    return save(id, dest)
  end
  for copy, record in pairs(report.records) do
    set_record(id, copy, record)
    if record then check_permits(id, permit, state, record) end
  end
  for policy, outcome in pairs(report.outcomes) do set_outcome(id, dest, policy, outcome) end
  state.failures = report.failures > 0 and report.failures or nil
  schedule_retry(id, dest, report.after, report.cause)
  if dest ~= '*' then control_flow(id, dest, report.step) end
  save(id, dest)
  if report.completes and on('HGET', id, 'incomplete') == token then on('HDEL', id, 'incomplete') end
end

-- A key that only waits for a retry or for an unavailable cluster counts as reconciled.
local function is_reconciled(id)
  local state = on('HMGET', id, 'dirty', 'lease')
  if state[1] or state[2] then return false end
  return redis.call('EXISTS', prefix .. 'writing:' .. id, prefix .. 'deferred-on:' .. id) == 0
end

-- A key is forgotten when only its `gvr` is left. A policy or cluster is kept for as long as it
-- exists, because timers and other keys wake it by its ID alone.
local function forget_if_empty(id)
  local kind, name = split(id)
  local exists = is_own_kind(id) and (call('HGET', 'sources:' .. kind, name) or '') ~= ''
  local is_empty = on('HLEN', id) - on('HEXISTS', id, 'incomplete') <= 1
  if exists or not (is_empty and is_reconciled(id)) or call('EXISTS', 'state:' .. id) == 1 then
    call('HSETNX', 'sources:' .. kind, name, is_own_kind(id) and 'unknown' or '')
  else
    on('DEL', id)
    call('HDEL', 'sources:' .. kind, name)
  end
end

-- Returns false if the lease was lost. Its reports are then not stored.
local function release(lease)
  local id = lease.id
  on('HSETNX', id, 'gvr', lease.gvr)
  -- These happened, whether or not the lease was lost.
  for _, change in ipairs(lease.changes) do count_change(change[1], change[2]) end
  if lease_holder(id, lease.dest) ~= lease.token then
    recover_lost_lease(id, lease.dest)
    return false
  end
  local permit = on('HGET', id, 'permit')
  for _, report in ipairs(lease.reports) do store_report(id, lease.token, permit, report) end
  for _, cluster in ipairs(lease.unfinished) do
    call('HSET', 'writing:' .. id, cluster, lease.token)
    call('ZADD', 'leases', now + args.lease, cluster .. ' ' .. id)
  end
  end_lease(id, lease.dest)
  if is_outdated(id, lease.snapshot, lease.policies) then
    if is_own_kind(id) then enqueue_for_cluster_change(id) else enqueue(id, 'bulk', true) end
  end
  if is_reconciled(id) then
    end_pending(id)
    expire_permits(id)
  end
  forget_if_empty(id)
  return true
end

local none_lost = true
for _, lease in ipairs(args.leases) do none_lost = release(lease) and none_lost end
return reply(none_lost, args.bulk)
