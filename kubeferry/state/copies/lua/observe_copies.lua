-- Enqueues the sources of copies that have drifted. The index finds the source even if the copy has
-- lost its ownership annotations.
saving_once(function()
  for _, copy in ipairs(args.copies) do
    local kind, name = split(copy.id)
    local indexed = call('HGET', 'copies:' .. kind, name)
    if indexed then observe_copy(indexed, copy.id, copy, args.lane) end
    if copy.source and copy.source ~= indexed and copy.fingerprint ~= '' then
      on('HSETNX', copy.source, 'gvr', copy.gvr)
      observe_copy(copy.source, copy.id, copy, args.lane)
    end
  end
end)
return reply(true)
