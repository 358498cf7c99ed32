# From github.com/mongodb/mongodb-kubernetes-operator, api/v1.
project: MongoDB Community
rules:
  - groups: [mongodbcommunity.mongodb.com]
    kinds: [MongoDBCommunity]
    reports: always
