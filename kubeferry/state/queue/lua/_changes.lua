--[[ The log of changed policies, clusters and credentials, from which each process updates its snapshot.

A snapshot's version is "LOG NUMBER". A process that knows another LOG loads everything again.

snapshot  hash
  log       names this log. Deleting the hash starts a new one
  number    that of the last change
  clusters  the number of the last change of a cluster or its credentials
changes   zset  IDs, by the number of their last change
cluster-changes  string  how many changes of clusters have followed each other without a pause
]]
local LONGEST_LOG = 50000
local FEW_CLUSTER_CHANGES, PAUSE = 50, 1000

local function snapshot_version()
  if call('HSETNX', 'snapshot', 'log', args.nonce) == 1 then call('DEL', 'changes') end
  local log = call('HMGET', 'snapshot', 'log', 'number')
  return log[1] .. ' ' .. (log[2] or 0)
end

local function log_change(id)
  if call('ZCARD', 'changes') >= LONGEST_LOG then call('DEL', 'snapshot') end
  snapshot_version()
  local number = call('HINCRBY', 'snapshot', 'number', 1)
  call('ZADD', 'changes', number, id)
  if args.own[(split(id))] == 'policy' then return end
  call('HSET', 'snapshot', 'clusters', number)
  call('INCR', 'cluster-changes')
  call('PEXPIRE', 'cluster-changes', PAUSE)
end

local function are_many_clusters_changing()
  return tonumber(call('GET', 'cluster-changes') or 0) > FEW_CLUSTER_CHANGES
end

-- Whether work that was planned from this version has missed a change that concerns it.
-- A policy depends on the clusters, and a source on the policies that reported on it.
local function is_outdated(id, version, policies)
  local log, number = version:match('^(%S*) (%d+)$')
  local present = call('HMGET', 'snapshot', 'log', 'clusters')
  local kind = args.own[(split(id))]
  if kind == 'cluster' then return false end
  if kind == 'policy' then return log == present[1] and tonumber(present[2] or 0) > tonumber(number) end
  if log ~= present[1] then return true end
  for _, policy in ipairs(policies) do
    if tonumber(call('ZSCORE', 'changes', policy) or 0) > tonumber(number) then return true end
  end
  return false
end
