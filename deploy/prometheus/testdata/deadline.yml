# Unit tests for promtool. a1 and a2 are agents of cluster A. A sample a minute.
rule_files: [../retaind.rules.yml]
tests:
  - name: a deadline at risk is one alert, which turns critical once any agent finds a record due
    interval: 1m
    input_series:
      - {series: 'retaind_agent_info{job="j", instance="a1", cluster_id="A", broker_id="1"}', values: 1x40}
      - {series: 'retaind_agent_info{job="j", instance="a2", cluster_id="A", broker_id="2"}', values: 1x40}
      - {series: 'retaind_incident_open{job="j", instance="a1", kind="delete_by", topic="orders"}', values: _x4 1x15 stale}
      - {series: 'retaind_incident_open{job="j", instance="a2", kind="delete_by", topic="orders"}', values: _x4 1x15 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="delete_by", topic="orders"}', values: _x4 0x15 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a2", kind="delete_by", topic="orders"}', values: _x4 0x5 1x9 stale}
    alert_rule_test:
      - {eval_time: 3m, alertname: RetaindDeadlineAtRisk}
      - eval_time: 4m
        alertname: RetaindDeadlineAtRisk
        exp_alerts:
          - exp_labels: {severity: warning, cluster_id: A, topic: orders}
            exp_annotations:
              summary: A record of orders may outlive delete_by.
              description: '`retaind status --topic orders` says why retaind cannot delete it in time.'
              runbook: docs/alerts.md#retainddeadlineatrisk
      - eval_time: 10m
        alertname: RetaindDeadlineAtRisk
        exp_alerts:
          - exp_labels: {severity: critical, cluster_id: A, topic: orders}
            exp_annotations:
              summary: A record of orders is due by delete_by, and is still there.
              description: '`retaind status --topic orders` says why retaind cannot delete it in time.'
              runbook: docs/alerts.md#retainddeadlineatrisk
      - {eval_time: 26m, alertname: RetaindDeadlineAtRisk}
