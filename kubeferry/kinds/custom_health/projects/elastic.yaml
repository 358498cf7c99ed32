# From github.com/elastic/cloud-on-k8s, pkg/apis and pkg/controller.
project: Elastic (ECK)
rules:
  - groups: [elasticsearch.k8s.elastic.co]
    kinds: [Elasticsearch]
    reports: always
    checks:
      - {is: Degraded, field: status.phase, in: [Invalid, Stalled]}
      - {is: Progressing, field: status.phase, notIn: [Ready]}
      - {is: Degraded, field: status.health, in: [red]}
      - {is: Progressing, field: status.version, differs: spec.version}
      # A cluster of one node stays yellow for ever.
      - {is: Unchecked, field: status.health, in: [yellow], say: "health is yellow: some replica shards are unassigned"}
      - {is: Healthy, field: status.health, in: [green]}
    otherwise: Progressing
  - groups: ["*.k8s.elastic.co"]
    kinds: [Agent, ApmServer, Beat, ElasticMapsServer, EnterpriseSearch, Kibana, Logstash]
    reports: always
    checks:
      # Red means only that no Pod is available, as at the first start.
      - {is: Progressing, field: status.health, notIn: [green]}
      - {is: Progressing, field: status.availableNodes, below: spec.count}
      - {is: Progressing, field: status.availableNodes, below: status.expectedNodes}
      - {is: Progressing, field: status.version, differs: spec.version}
      - {is: Healthy, field: status.health}
      - {is: Healthy, field: status.availableNodes}
    otherwise: Progressing
