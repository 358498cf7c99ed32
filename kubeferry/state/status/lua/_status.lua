--[[ The counts from which a policy's status is written. A change wakes the policy's controller.

key:ID
  pending POLICY  that policy is not Ready until this key has been reconciled

state:ID, for each DEST
  outcomes        by POLICY: how that policy's copy of this key stands there

counts:POLICY     hash   "DEST STATE", "DEST HEALTH" and "DEST CAUSE" to their number of copies
issues:POLICY     zset   outcomes other than synced, failures first
unhealthy:POLICY  zset   copies that are not Healthy, worst first
unchecked:POLICY  hash   a source's "CLUSTER:TYPE" to the number of Unchecked copies
lapses:POLICY     set    clusters with a copy that was not Healthy at some time since the last
                         decision: "DEST", or "DEST Unchecked" if the copy was only Unchecked
keys:POLICY       hash   key to its number of outcomes and pending fields for that policy
pending:POLICY    set    keys with a pending field for that policy
listing:POLICY    hash   the digests for which the sources were listed, when the policy last had
                         no pending keys, and what is left to prune
events:POLICY     hash   the counts of prunes and repairs that have no Event yet
last-SUBJECT:POLICY     string the last value seen: the `count` of copies that wait for
                               confirmAbove, or the digest of the `sources` of a rollout
SUBJECT-changed:POLICY  string exists for a moment after that value has changed
woken:POLICY      string exists for a while after a Degraded copy has woken the policy
patrolled:POLICY  string exists until that policy's next patrol is due
]]
local STATUS_DEBOUNCE, STATUS_SOON = 1000, 200

local LONGEST_DEBOUNCE, DEBOUNCE_PER_COUNT, DEBOUNCE_PER_TURN = 30000, 20, 500

-- A status waits longer if other work is queued. It waits longest while the policy has pending keys,
-- as nothing can be decided then.
local function status_delay(policy, for_size)
  local ahead = call('ZCARD', 'flows:bulk') + call('ZCARD', 'waiting:live:' .. flow_of(policy))
  local delay = math.min(LONGEST_DEBOUNCE, for_size + DEBOUNCE_PER_TURN * ahead)
  return call('EXISTS', 'pending:' .. policy) == 1 and delay or math.floor(delay / 6)
end

-- Schedules the policy's next status. A large one waits longer.
local debounced = {}
local function debounce_status(policy)
  if debounced[policy] then return end
  debounced[policy] = true
  local for_size = DEBOUNCE_PER_COUNT * call('HLEN', 'counts:' .. policy)
  schedule(policy, '*', math.max(STATUS_DEBOUNCE, status_delay(policy, for_size)))
end

-- A Degraded copy may call for a rollback, so its policy goes to the front of the queue.
local function wake_urgently(policy)
  if not call('SET', 'woken:' .. policy, 1, 'NX', 'PX', 5 * STATUS_DEBOUNCE) then return end
  enqueue(policy, 'live', false)
  if remove_waiting(policy, 'live') then add_waiting(policy, 'live', true) end
end

local function add_pending(id, policy)
  if on('HSETNX', id, 'pending ' .. policy, 1) == 1 then
    add('keys:' .. policy, id, 1)
    call('SADD', 'pending:' .. policy, id)
    debounce_status(policy)
  end
end

local function note_settled(policy)
  if call('EXISTS', 'listing:' .. policy) == 1 then call('HSET', 'listing:' .. policy, 'settled', now) end
end

local function end_pending(id)
  for _, policy in ipairs(fields(id, 'pending')) do
    on('HDEL', id, 'pending ' .. policy)
    add('keys:' .. policy, id, -1)
    call('SREM', 'pending:' .. policy, id)
    if call('EXISTS', 'pending:' .. policy) == 0 then
      note_settled(policy)
      -- After a live edit another may follow, and an unhealthy copy may recover. Otherwise, nothing
      -- is worth waiting for.
      local is_final = args.bulk and call('EXISTS', 'unhealthy:' .. policy) == 0
      schedule(policy, '*', is_final and 0 or math.max(STATUS_SOON, status_delay(policy, 0)))
    end
  end
end

local function list_entry(name, entry, amount)
  if entry == '' then return end
  if amount > 0 then call('ZADD', name, 0, entry) else call('ZREM', name, entry) end
end

-- outcomes.py describes the three lines.
local function count_outcome(id, dest, policy, outcome, amount)
  local counts, issue, unhealthy = outcome:match('^([^\n]*)\n([^\n]*)\n(.*)$')
  local lapse = dest .. ' Unchecked'
  for name, count in counts:gmatch('(%a+)=(%d+)') do
    add('counts:' .. policy, dest .. ' ' .. name, amount * tonumber(count))
    if name == 'Unchecked' then
      add('unchecked:' .. policy, (split(id)), amount * tonumber(count))
    elseif name == 'Degraded' or name == 'Unknown' or name == 'Progressing' then
      lapse = dest
    end
  end
  add('keys:' .. policy, id, amount)
  list_entry('issues:' .. policy, issue, amount)
  list_entry('unhealthy:' .. policy, unhealthy, amount)
  if unhealthy ~= '' and amount > 0 then
    call('SADD', 'lapses:' .. policy, lapse)
    call('EXPIRE', 'lapses:' .. policy, 3600)
  end
end

-- The count expires, in case the policy is gone and never takes it.
local function count_change(policy, change)
  call('HINCRBY', 'events:' .. policy, change, 1)
  call('EXPIRE', 'events:' .. policy, 3600)
  schedule(policy, '*', STATUS_DEBOUNCE)
end

local function is_degraded(outcome)
  return outcome and outcome:match('^[^\n]*Degraded=')
end

-- Replaces the earlier outcome. `false` only removes it. The caller saves the state.
local function set_outcome(id, dest, policy, outcome)
  local state = state_of(id, dest)
  state.outcomes = state.outcomes or {}
  local earlier = state.outcomes[policy] or false
  if earlier == outcome then return end
  if earlier then count_outcome(id, dest, policy, earlier, -1) end
  if outcome then count_outcome(id, dest, policy, outcome, 1) end
  state.outcomes[policy] = outcome or nil
  debounce_status(policy)
  if is_degraded(outcome) and not is_degraded(earlier) then wake_urgently(policy) end
end
