# From github.com/VictoriaMetrics/operator, api/operator.
project: VictoriaMetrics
rules:
  - groups: [operator.victoriametrics.com]
    kinds: [VMAgent, VMAlert, VMAlertmanager, VMAuth, VMCluster, VMSingle, VLAgent, VLCluster, VLSingle, VTCluster, VTSingle]
    reports: always
    checks:
      - {is: Progressing, field: status.updateStatus, in: [expanding]}
  # These have a status only while an agent or another component selects them.
  - groups: [operator.victoriametrics.com]
    kinds: ["*Scrape", VMScrapeConfig, VMProbe, VMRule, VMUser, VMAlertmanagerConfig]
    reports: never
