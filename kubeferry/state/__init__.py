"""All that kubeferry keeps in Redis. No Redis key is named outside this package.

Redis is only a cache. If it loses its data, the watches list again and rebuild everything.
"""
