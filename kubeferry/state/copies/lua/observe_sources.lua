-- Enqueues the sources that have changed since they were last seen. The caller used a snapshot to
-- find each source's policies. If that snapshot is out of date, this only returns the current
-- version.
if args.snapshot and args.snapshot ~= snapshot_version() then return reply(snapshot_version()) end

-- A cluster may not get the annotation before the source is deleted, so it is remembered.
local function remember_keep(source)
  local id, is_kept = source.id, source.keep ~= ''
  if is_kept and on('EXISTS', id) == 1 then on('HSET', id, 'keep', source.keep) end
  if not is_kept then on('HDEL', id, 'keep') end
  for _, recorder in ipairs(source.recorders) do
    local policy, gvr, is_recorded = unpack(recorder)
    local waiting = call('HGET', 'kept:' .. policy, id)
    if (waiting or tostring(is_recorded)) ~= tostring(is_kept) then
      call('HSET', 'kept:' .. policy, id, tostring(is_kept))
      on('HSETNX', policy, 'gvr', gvr)
      enqueue(policy, 'live', true)
    end
  end
end

-- New objects that arrive faster than the workers take them are bulk work. They then run in
-- batches, and edits overtake them. Cluster-scoped objects stay live, as others may need them.
local BACKLOG = 8

local function is_in_burst(id)
  local is_namespaced = select(2, split(id)):find('/', 1, true)
  if args.lane ~= 'live' or is_own_kind(id) or not is_namespaced then return false end
  return call('ZCARD', 'waiting:live:' .. flow_of(id)) >= BACKLOG
end

-- Keys that share a turn run in the order of their names, so one list reads a batch's sources.
local KEYS_IN_A_TURN = 1024

local function enqueue_in_burst(id)
  enqueue(id, 'bulk', true)
  local turn = tonumber(call('GET', 'turn'))
  call('ZADD', 'waiting:bulk:' .. flow_of(id), 'XX', turn - turn % KEYS_IN_A_TURN, id)
end

for _, source in ipairs(args.sources) do
  local id, selected, gone = source.id, #source.policies > 0, source.fingerprint == ''
  local kind, name = split(id)
  local earlier = call('HGET', 'sources:' .. kind, name)
  local matters = selected or is_own_kind(id) or on('EXISTS', id) == 1
  if matters and (args.force or gone or earlier ~= source.fingerprint) then
    if is_own_kind(id) and earlier ~= source.fingerprint then log_change(id) end
    local is_new = (args.new or (args.lane == 'live' and not gone)) and on('EXISTS', id) == 0
    if is_new then on('HSET', id, 'new', 1) end
    call('HSET', 'sources:' .. kind, name, source.fingerprint)
    on('HSETNX', id, 'gvr', source.gvr)
    if source.deleted then
      permit_after_deletion(id, source.deleted, source.expired and 'expired' or 'deleted')
    end
    -- The source is back, so a permit from its deletion no longer applies.
    if not gone and (earlier or '') == '' then drop_source_permits(id) end
    if is_new and is_in_burst(id) then enqueue_in_burst(id) else enqueue(id, args.lane, true) end
    -- A new or deleted source makes its policies not Ready until it is reconciled. An edit does
    -- not, or Ready would flicker.
    if args.pending or (args.lane == 'live' and (gone or not earlier)) then
      for _, policy in ipairs(source.policies) do add_pending(id, policy) end
    end
  end
  if matters and source.keep then remember_keep(source) end
end
return reply(false)
