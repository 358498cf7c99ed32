--[[ Claims the database for one hub, or renews the claim. Returns the claim that results.

owner  hash   the hub whose queue this is. It outlasts its processes, so that the next hub can tell
  cluster     the ID of the hub's cluster
  name        a description of the hub
  since       when the database was first claimed. The next owner inherits it
  expires     when the claim ends, unless one of the hub's processes renews it

`args.held` is the `cluster` and `since` of the claim that the calling process last had.
]]
local cluster, since, expires = unpack(call('HMGET', 'owner', 'cluster', 'since', 'expires'))
since, expires = tonumber(since), tonumber(expires) or 0
local held = args.held or {}

local function delete_all_keys()
  local cursor = '0'
  repeat
    local page = redis.call('SCAN', cursor, 'MATCH', prefix .. '*', 'COUNT', 1000)
    for _, name in ipairs(page[2]) do redis.call('UNLINK', name) end
    cursor = page[1]
  until cursor == '0'
  -- A waiting task could be the other hub's request to prune.
  redis.call('UNLINK', args.broker)
end

local is_ours = cluster == args.cluster
local is_free = expires <= now and not args.only_look
-- Redis lost our claim, and a newcomer made one before we could renew it.
local came_first = held.since and since and held.since < since
-- This process's hub was rebuilt at the same address.
local was_ours = cluster and cluster == held.cluster

if is_ours or is_free or came_first or was_ours then
  if cluster and not is_ours then delete_all_keys() end
  since, expires = math.min(since or now, held.since or now), math.max(expires, now + args.lease)
  call('HSET', 'owner', 'cluster', args.cluster, 'name', args.name,
    'since', string.format('%.0f', since), 'expires', string.format('%.0f', expires))
end

local owner = call('HMGET', 'owner', 'cluster', 'name')
local claim = {cluster = owner[1] or '', name = owner[2] or '', since = since or 0, is_live = expires > now}
return cjson.encode({result = claim, send = {}})
