return cjson.encode({result = locate(args.cluster), send = {}})
