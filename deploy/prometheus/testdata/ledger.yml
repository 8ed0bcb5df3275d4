# Unit tests for promtool. a1 and a2 are agents of cluster A. A sample a minute.
rule_files: [../retaind.rules.yml]
tests:
  - name: what two agents say of the ledger is one alert, and no topic's
    interval: 1m
    input_series:
      - {series: 'retaind_agent_info{job="j", instance="a1", cluster_id="A", broker_id="1"}', values: 1x90}
      - {series: 'retaind_agent_info{job="j", instance="a2", cluster_id="A", broker_id="2"}', values: 1x90}
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="release_blocked", topic="_retaind"}', values: 0x70 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a2", kind="release_blocked", topic="_retaind"}', values: 0x70 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="ledger_fragile", topic="_retaind"}', values: 0x20 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a2", kind="ledger_fragile", topic="_retaind"}', values: 0x20 stale}
    alert_rule_test:
      - {eval_time: 60m, alertname: RetaindReleaseBlocked}
      - {eval_time: 59m, alertname: RetaindLedgerUnreadable}
      - eval_time: 60m
        alertname: RetaindLedgerUnreadable
        exp_alerts:
          - exp_labels: &ledger {severity: warning, cluster_id: A, topic: _retaind}
            exp_annotations:
              summary: retaind does not understand a record in the ledger of cluster A.
              description: Nothing is released or reclaimed. `retaind status` names the key and offset.
              runbook: docs/alerts.md#retaindledgerunreadable
      - {eval_time: 26m, alertname: RetaindLedgerFragile}
      - eval_time: 15m
        alertname: RetaindLedgerFragile
        exp_alerts:
          - exp_labels: *ledger
            exp_annotations:
              summary: The ledger of cluster A has too few replicas.
              description: No hold can be taken while it is down. `retaind status` has the reassignment to run.
              runbook: docs/alerts.md#retaindledgerfragile
