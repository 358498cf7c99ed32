# From github.com/Azure/azure-service-operator, v2/pkg/genruntime/conditions.
project: Azure Service Operator
rules:
  # Other operators use such groups too, so a status is not required.
  - groups: ["*.azure.com"]
    checks:
      # The operator retries after a warning, and gives up after an error.
      - {is: Progressing, condition: Ready, status: "False", severity: [Info, Warning]}
      - {is: Healthy, condition: Ready, reason: [Succeeded]}
