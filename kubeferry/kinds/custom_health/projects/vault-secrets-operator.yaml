# From github.com/hashicorp/vault-secrets-operator, api/v1beta1 and controllers.
project: Vault Secrets Operator
rules:
  - groups: [secrets.hashicorp.com]
    kinds: [VaultAuthGlobal]
    reports: never
  - groups: [secrets.hashicorp.com]
    checks:
      - {is: Degraded, field: status.valid, in: [false], message: status.error}
      - {is: Degraded, condition: [SecretSynced, ResourceValidation], status: "False"}
      - {is: Progressing, field: status.lastGeneration, below: metadata.generation, and: [{field: status.lastGeneration}]}
