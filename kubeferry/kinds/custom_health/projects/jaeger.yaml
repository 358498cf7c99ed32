# From github.com/jaegertracing/jaeger-operator, apis/v1.
project: Jaeger
rules:
  - groups: [jaegertracing.io]
    kinds: [Jaeger]
    reports: always
