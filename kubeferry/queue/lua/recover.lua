-- A cluster has answered: lets some of its parked keys go, and says whether any are left.
call('SREM', 'sick', args.cluster)
unpark(args.cluster, 2 * window)
return reply(call('EXISTS', 'parked:' .. args.cluster) == 1)
