-- Makes every process read these objects again, before it next uses its snapshot.
for _, id in ipairs(args.ids) do log_change(id) end
return reply(snapshot_version())
