# From github.com/keycloak/keycloak, operator.
project: Keycloak
rules:
  - groups: [k8s.keycloak.org]
    kinds: [Keycloak, KeycloakRealmImport]
    reports: always
    checks:
      - {is: Degraded, condition: HasErrors}
      - {is: Progressing, condition: [RollingUpdate, Started]}
      - {is: Healthy, condition: [Ready, Done]}
    otherwise: Progressing
