--[[ A gateway is one replica of `serve`. ADDRESS is where it accepts CONNECT.

gateways         zset  each ADDRESS, by when its lease ends
gateway:ADDRESS  set   the clusters whose agents it holds
agent:CLUSTER    hash  it expires a day after the agent has left
  gateway        the ADDRESS that holds the agent, if any
  since          when the agent connected, or left
  heard          after it has left: when it was last heard, which is earlier if its link died
agents:changed   zset  the clusters to enqueue because their agent came or left, by when
]]

-- Returns the gateway that holds the agent, if any, and since when it has been held or gone.
local function holder_of(cluster)
  local gateway, since = unpack(call('HMGET', 'agent:' .. cluster, 'gateway', 'since'))
  if not gateway then return nil, tonumber(since) end
  local expires = tonumber(call('ZSCORE', 'gateways', gateway)) or tonumber(since)
  if expires > now then return gateway, tonumber(since) end
  return nil, expires
end

-- Returns where to connect. An agent that has only just left is awaited by any gateway.
local function locate(cluster)
  local gateway, since = holder_of(cluster)
  local is_absent = since and not gateway
  local is_awaited = is_absent and now < since + args.grace
  if is_awaited then gateway = call('ZREVRANGEBYSCORE', 'gateways', '+inf', now, 'LIMIT', 0, 1)[1] end
  local heard = tonumber(call('HGET', 'agent:' .. cluster, 'heard')) or since
  return {
    gateway = gateway or '',
    is_awaited = is_awaited or false,
    is_known = since ~= nil,
    silent_seconds = is_absent and (now - heard) / 1000 or 0,
  }
end
