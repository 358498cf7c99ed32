# From github.com/OT-CONTAINER-KIT/redis-operator, api.
project: Redis Operator (Opstree)
rules:
  - groups: [redis.redis.opstreelabs.in]
    kinds: [RedisCluster]
    reports: always
