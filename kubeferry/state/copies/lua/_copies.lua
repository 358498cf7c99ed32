--[[ What was last written to each copy, and what has been seen of it since.

state:ID, for each cluster
  copies           by COPY:
    record         what a worker knows of the copy
    echo           the fingerprint of what we wrote, until a different one is seen
    observed       if its status is watched: the resourceVersion that a worker last read, until a
                   later one is seen
    request        a digest of the policy's request annotation when a worker last read the copy
    seen           the last event during a write, to be compared once the write ends
  permit           the copies there may be deleted although the source is missing
  counted          the copies there are within their policy's confirmAbove
  pruned           a user has run `resync --prune` for the copies there

key:ID
  permit           a watch saw the source deleted. `deleted` or `expired`, and then its UID
  deleted UID      a watch saw the source of this UID being deleted
  granted          some cluster has a permit
  keep             the source's keep annotation when it was last seen, while it has copies

kept:POLICY           hash  ID to whether it has a keep annotation, until the status records that
seen-on:ID            set   the clusters with a `seen`
sources:CLUSTER:TYPE  hash  name to fingerprint, for every key that has a hash
copies:CLUSTER:TYPE   hash  name to the key that has the copy's record
]]

-- Replaces a copy's record. `false` forgets the copy. The caller saves the state.
local function set_record(id, copy, record)
  local kind, name = split(copy)
  local state = state_of(id, cluster_of(copy))
  state.copies = state.copies or {}
  local seen = state.copies[copy] and state.copies[copy].seen
  state.copies[copy] = record or (seen and {}) or nil
  if seen then state.copies[copy].seen = seen end
  if record then
    call('HSET', 'copies:' .. kind, name, id)
  elseif call('HGET', 'copies:' .. kind, name) == id then
    call('HDEL', 'copies:' .. kind, name)
  end
end

local function is_being_written(id, cluster)
  return on('HEXISTS', id, 'lease') == 1 or call('HEXISTS', 'writing:' .. id, cluster) == 1
end

-- A watch may deliver an event after a worker has read something later.
local function is_later(version, observed)
  local first, second = tonumber(version), tonumber(observed)
  if first and second then return first > second end
  return version ~= observed
end

-- Whether a watch's event shows the copy as it was before our last write, as a late echo does.
-- After a gap in the watch, versions may repeat. The list that follows it removes every echo.
local function is_superseded(event, known, lane)
  if lane ~= 'live' or not known.echo or event.fingerprint == '' or event.fingerprint == 'unknown' then
    return false
  end
  local seen, written = tonumber(event.version or ''), tonumber(cjson.decode(known.record)[4] or '')
  return seen and written and seen < written
end

-- Enqueues the source if its copy has drifted, or if its watched status has changed. An empty
-- fingerprint means that the copy is gone, and 'unknown' matches no echo.
local function observe_copy(id, copy, event, lane)
  local cluster = cluster_of(copy)
  local state = state_of(id, cluster)
  local known = state.copies and state.copies[copy] or {}
  if not known.record then
    if event.fingerprint == '' and not known.seen then return end
    local kind, name = split(copy)
    known.record, state.copies = '[]', state.copies or {}
    state.copies[copy] = known
    call('HSETNX', 'copies:' .. kind, name, id)
  end
  if is_being_written(id, cluster) then
    -- A watch event replaces `seen`. A list may be stale, so if it differs, the copy is read again.
    local earlier = lane == 'bulk' and known.seen
    local differs = earlier and (earlier.fingerprint ~= event.fingerprint or earlier.version ~= event.version)
    known.seen = {fingerprint = differs and 'unknown' or event.fingerprint, version = event.version}
    call('SADD', 'seen-on:' .. id, cluster)
  elseif known.echo ~= event.fingerprint then
    if is_superseded(event, known, lane) then return end
    known.echo, known.observed = nil, nil
    enqueue(id, lane, true, cluster)
  elseif known.observed and is_later(event.version, known.observed) then
    known.observed = nil
    enqueue(id, lane, true, cluster)
  else
    return
  end
  save(id, cluster)
end

-- Compares the events that arrived during a write, now that its echo is known.
local function observe_seen(id, cluster)
  if is_being_written(id, cluster) or call('SREM', 'seen-on:' .. id, cluster) == 0 then return end
  local copies, events = state_of(id, cluster).copies or {}, {}
  for copy, known in pairs(copies) do events[copy] = known.seen end
  for copy, event in pairs(events) do
    copies[copy].seen = nil
    if not copies[copy].record then copies[copy] = nil end
  end
  save(id, cluster)
  saving_once(function()
    for copy, event in pairs(events) do observe_copy(id, copy, event, 'live') end
  end)
end

local function has_permits(id)
  local permits = on('HMGET', id, 'permit', 'granted')
  return permits[1] or permits[2]
end

local function drop_source_permits(id)
  on('HDEL', id, 'permit')
  for _, dest in ipairs(has_permits(id) and call('HKEYS', 'state:' .. id) or {}) do
    state_of(id, dest).permit = nil
    save(id, dest)
  end
end

-- Returns the UID of the source that a copy was last in sync with, or nil.
local function source_uid(known)
  local uid = known.record and cjson.decode(known.record)[5]
  return uid ~= '' and uid or nil
end

-- A worker may find a source's successor before the watch reports it, and the watch may never do
-- so. The permit must not cover that copy, or it would be pruned if the successor were lost.
local function drop_permit_unless_for(id, permit, known)
  local uid = source_uid(known)
  local is_deleted = not uid or uid == permit:match(' (.*)') or on('HEXISTS', id, 'deleted ' .. uid) == 1
  if not is_deleted then on('HDEL', id, 'permit') end
end

local function permit_after_deletion(id, uid, how)
  local permit = how .. ' ' .. uid
  on('HSET', id, 'permit', permit, 'deleted ' .. uid, 1)
  for _, dest in ipairs(call('HKEYS', 'state:' .. id)) do
    for _, known in pairs(state_of(id, dest).copies or {}) do drop_permit_unless_for(id, permit, known) end
  end
end

-- Drops the permits that a worker's new record contradicts. The caller saves the state.
local function check_permits(id, permit, state, known)
  if permit then drop_permit_unless_for(id, permit, known) end
  if state.permit and known.echo and source_uid(known) then state.permit = nil end
end

-- A permit lasts no longer than the work that it was granted for.
local function expire_permits(id)
  if not has_permits(id) and #fields(id, 'deleted') == 0 and on('HEXISTS', id, 'keep') == 0 then return end
  local has_copies, will_retry, is_granted = false, false, false
  for _, dest in ipairs(call('HKEYS', 'state:' .. id)) do
    local state = state_of(id, dest)
    local retries = state.failures or state.parked
    has_copies, will_retry = has_copies or state.copies, will_retry or retries
    if not state.copies then state.permit = nil end
    if not (retries or state_of(id, '*').failures) then state.counted, state.pruned = nil, nil end
    is_granted = is_granted or state.permit or state.counted or state.pruned
    save(id, dest)
  end
  if not has_copies then on('HDEL', id, 'permit', 'keep') end
  if not is_granted then on('HDEL', id, 'granted') end
  if not will_retry then delete_fields(id, 'deleted') end
end
