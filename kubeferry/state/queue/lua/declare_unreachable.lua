-- A cluster's pings have failed, so it gets no work until a ping succeeds.
return reply(set_unreachable(args.cluster))
