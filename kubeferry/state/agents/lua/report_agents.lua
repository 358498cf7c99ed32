--[[ Renews a gateway's lease, and records which agents it holds.

`args.agents` has the age of each new connection, and false for each that has ended. With
`args.is_complete`, it lists all of the gateway's connections. `args.silences` says for how long
each ended connection had been silent. Without `args.gateway`, it only ends expired leases.
]]
local REMEMBERED = 24 * 3600 * 1000
local own, replaced = args.gateway, {}

local function record_departure(gateway, cluster)
  call('SREM', 'gateway:' .. gateway, cluster)
  if call('HGET', 'agent:' .. cluster, 'gateway') ~= gateway then return end
  call('HDEL', 'agent:' .. cluster, 'gateway')
  local heard = now - (args.silences[cluster] or 0)
  call('HSET', 'agent:' .. cluster,
    'since', string.format('%.0f', now), 'heard', string.format('%.0f', heard))
  call('PEXPIRE', 'agent:' .. cluster, REMEMBERED)
  call('ZADD', 'agents:changed', now + args.grace, cluster)
end

-- The newest connection wins.
local function record_arrival(cluster, since, is_new)
  local holder, held_since = holder_of(cluster)
  if holder and holder ~= own then
    if held_since > since then
      replaced[#replaced + 1] = cluster
      return
    end
    call('SREM', 'gateway:' .. holder, cluster)
  end
  call('HSET', 'agent:' .. cluster, 'gateway', own, 'since', string.format('%.0f', since))
  call('HDEL', 'agent:' .. cluster, 'heard')
  call('PERSIST', 'agent:' .. cluster)
  call('SADD', 'gateway:' .. own, cluster)
  if is_new or holder ~= own then call('ZADD', 'agents:changed', now, cluster) end
end

if own then call('ZADD', 'gateways', args.is_stopping and now or now + args.lease, own) end

for _, cluster in ipairs(args.is_complete and call('SMEMBERS', 'gateway:' .. own) or {}) do
  if not args.agents[cluster] then record_departure(own, cluster) end
end
for cluster, age in pairs(args.agents) do
  if age then
    record_arrival(cluster, now - age, not args.is_complete)
  else
    record_departure(own, cluster)
  end
end

for _, dead in ipairs(call('ZRANGEBYSCORE', 'gateways', 0, now)) do
  for _, cluster in ipairs(call('SMEMBERS', 'gateway:' .. dead)) do record_departure(dead, cluster) end
  call('ZREM', 'gateways', dead)
end

-- With no gateway left, no agent can return, so there is nothing to wait for.
local due = call('EXISTS', 'gateways') == 0 and call('ZRANGE', 'agents:changed', 0, -1)
  or call('ZRANGEBYSCORE', 'agents:changed', 0, now, 'LIMIT', 0, args.most_due)
for _, cluster in ipairs(due) do call('ZREM', 'agents:changed', cluster) end

local locations = {}
for _, cluster in ipairs(args.wanted) do locations[cluster] = locate(cluster) end

local receipt = {
  count = own and call('SCARD', 'gateway:' .. own),
  replaced = replaced,
  due = due,
  locations = locations,
}
return cjson.encode({result = receipt, send = {}})
