--[[ Which key runs next.

A key is dirty from when it is enqueued until a worker takes its lease. A dirty key waits in a lane:
`live` for edits that a watch saw, and `bulk` for listings, retries and bursts of new objects. Within
a lane, flows take turns, so that a busy namespace cannot starve another.

key:ID
  gvr              the version to name in the key's task
  dirty            its lane
  urgent           it was enqueued as live when its bulk task was in Celery already
  patrol           the policy whose patrol enqueued it
  new              its source, or its policy, is new, so it can have no copies yet
  incomplete       the token of a reconcile that has not completed. The next covers all clusters

state:ID, for each DEST
  failures         how many attempts in a row have failed
  parked           its work there waits until the cluster is available
  deferred         its work there waits until a worker has capacity for the cluster

dirty-on:ID        hash   the DESTs that made the key dirty: `changed`, or `due` if a backoff applies
deferred-on:ID     set    the clusters on which it is deferred
dirty:LANE         zset   dirty keys, by when they were enqueued in that lane
waiting:LANE:FLOW  zset   dirty keys that are neither leased nor sent, oldest first
flows:LANE         zset   flows with waiting keys, next turn first
turn               string a counter that orders those two
depth              hash   how many keys wait in each lane
sent:LANE          zset   dirty keys whose task is in Celery, by time sent; at most `window`
full               string a worker has handed bulk work back, and some is still waiting
offered            string while `full`: the tick has sent a bulk task within the last second
newest-started     string when the newest task that has started was sent
timers             zset   "DEST ID" by due time: backoff, pings and debounced status
unreachable        set    clusters that get no work until they answer a ping
parked:CLUSTER     set    keys that are parked there
deferred:CLUSTER   set    keys that are deferred there
published          hash   the digest of each policy and cluster that the log of changes accounts for
producers          zset   watch processes, by expiry
epoch              string changes when Redis loses its data
canary:N           string never used, so that it is missing only if Redis has evicted it
evictions          string how many keys Redis had evicted at the last rebuild
receipt:TASK       string how an admin task ended; it expires
]]
local LANES = {'live', 'bulk'}

-- Recreates the canaries only if all of them and the epoch are missing, as after a flush.
local function begin_epoch()
  if not call('SET', 'epoch', args.nonce, 'NX') then return end
  for number = 1, args.canaries do
    if call('EXISTS', 'canary:' .. number) == 1 then return end
  end
  for number = 1, args.canaries do call('SET', 'canary:' .. number, '') end
end

-- Each of the hub's namespaces is a flow, and so is each other cluster and each of our own kinds.
local function flow_of(id)
  local kind, name = split(id)
  if is_own_kind(id) then return kind end
  if cluster_of(id) ~= 'hub' then return cluster_of(id) end
  return 'hub/' .. (name:match('^(.*)/') or '')
end

local function add_waiting(id, lane, at_front)
  local turn = at_front and 0 or call('INCR', 'turn')
  call('HINCRBY', 'depth', lane, call('ZADD', 'waiting:' .. lane .. ':' .. flow_of(id), turn, id))
  call('ZADD', 'flows:' .. lane, 'LT', turn, flow_of(id))
end

-- Returns false if the key was not waiting.
local function remove_waiting(id, lane)
  local waiting = 'waiting:' .. lane .. ':' .. flow_of(id)
  if call('ZREM', waiting, id) == 0 then return false end
  call('HINCRBY', 'depth', lane, -1)
  if call('EXISTS', waiting) == 0 then call('ZREM', 'flows:' .. lane, flow_of(id)) end
  return true
end

-- Makes a key dirty: on one cluster, or as a whole. A leased key starts to wait when its lease ends.
local function enqueue(id, lane, changed, dest)
  local state = on('HMGET', id, 'gvr', 'dirty', 'lease')
  local known, dirty, leased = state[1], state[2], state[3]
  if not known then return end
  call(changed and 'HSET' or 'HSETNX', 'dirty-on:' .. id, dest or '*', changed and 'changed' or 'due')
  if dirty == 'live' or dirty == lane then return end
  if args.patrol and not leased then on('HSET', id, 'patrol', args.patrol) end
  -- A bulk key moves to the live lane, unless its task is in Celery already.
  local is_sent = dirty and not leased and not remove_waiting(id, dirty)
  if is_sent then return on('HSET', id, 'urgent', 1) end
  on('HSET', id, 'dirty', lane)
  if dirty then call('ZREM', 'dirty:' .. dirty, id) end
  call('ZADD', 'dirty:' .. lane, now, id)
  if not leased then add_waiting(id, lane) end
end

-- Enqueues the key after `delay` milliseconds, or sooner if its timer is set already.
local function schedule(id, dest, delay)
  call('ZADD', 'timers', 'LT', now + delay, dest .. ' ' .. id)
end

-- A policy's reconcile covers all of its clusters. So while many clusters change, as when a fleet
-- joins, one reconcile takes in the changes of a few seconds.
local CLUSTER_CHANGES_DELAY = 3000

local function enqueue_for_cluster_change(policy)
  if are_many_clusters_changing() then return schedule(policy, '*', CLUSTER_CHANGES_DELAY) end
  enqueue(policy, 'live', true)
end

-- Enqueues some of the keys that are `parked` or `deferred` on a cluster.
local function resume(which, cluster, count)
  for _, id in ipairs(call('SPOP', which .. ':' .. cluster, count)) do
    enqueue(id, 'bulk', false, cluster)
  end
end

-- Returns true if the cluster was reachable until now. Its deferred keys run again to be parked,
-- because a policy's status waits for deferred keys and not for parked ones.
local function set_unreachable(cluster)
  resume('deferred', cluster, window)
  return call('SADD', 'unreachable', cluster) == 1
end

-- Returns how many more of the lane's tasks may be sent to Celery.
--
-- That is what its window has free. Bulk tasks are sent two at a time, because the first to start
-- takes the waiting keys as a batch, and cannot take those that were sent.
-- While workers are `full`, they would only hand bulk tasks back.
-- So one is sent only if `offers` is set: when a batch starts or ends, and once a second.
local function free_slots(lane, offers)
  local sent = call('ZCARD', 'sent:' .. lane)
  if lane == 'live' then return window - sent end
  if call('EXISTS', 'full') == 0 then return math.min(2, window - sent) end
  if call('EXISTS', 'flows:bulk') == 0 then call('DEL', 'full') end
  return offers and sent < math.min(2, window) and 1 or 0
end

-- A flow that has had its turn goes to the back, unless only a few bulk keys are left in it. Those
-- keep the place at which they were enqueued. So an app's objects arrive together, and a busy hub
-- finishes one release's step before it starts on the next release's.
local FEW_KEYS = 16

local function next_turn(lane, flow)
  local waiting = 'waiting:' .. lane .. ':' .. flow
  local has_few = lane == 'bulk' and call('ZCARD', waiting) < FEW_KEYS
  return has_few and call('ZRANGE', waiting, 0, 0, 'WITHSCORES')[2] or call('INCR', 'turn')
end

-- Every script ends here. It moves waiting keys into the windows, and the caller sends their tasks.
local function reply(result, offers)
  local send = {}
  for _, lane in ipairs(LANES) do
    for _ = 1, free_slots(lane, offers) do
      local flow = call('ZRANGE', 'flows:' .. lane, 0, 0)[1]
      if not flow then break end
      local id = call('ZRANGE', 'waiting:' .. lane .. ':' .. flow, 0, 0)[1]
      -- The flow's keys, or the key's hash, are missing only if Redis has evicted them.
      if id then remove_waiting(id, lane) else call('ZREM', 'flows:' .. lane, flow) end
      local gvr = id and on('HGET', id, 'gvr')
      if gvr then
        call('ZADD', 'flows:' .. lane, 'XX', next_turn(lane, flow), flow)
        call('ZADD', 'sent:' .. lane, now, id)
        send[#send + 1] = {id, gvr}
      end
    end
  end
  return cjson.encode({result = result, send = send})
end
