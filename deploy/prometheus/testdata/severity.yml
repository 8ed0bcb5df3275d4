# Unit tests for promtool. a1 and a2 are agents of cluster A. A sample a minute.
rule_files: [../retaind.rules.yml]
tests:
  - name: a risk is a warning, passes a consumer's restart as one, and is then critical in its place
    interval: 1m
    input_series:
      - &a1 {series: 'retaind_agent_info{job="j", instance="a1", cluster_id="A", broker_id="1"}', values: 1x200}
      - &a2 {series: 'retaind_agent_info{job="j", instance="a2", cluster_id="A", broker_id="2"}', values: 1x200}
      - {series: 'retaind_incident_open{job="j", instance="a1", kind="at_risk", topic="orders", consumergroup="etl"}', values: 1x60}
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="at_risk", topic="orders", consumergroup="etl"}', values: 0x60}
      - {series: 'retaind_incident_critical{job="j", instance="a2", kind="at_risk", topic="orders", consumergroup="etl"}', values: 0x9 1x2 0x16 1x9 0x20}
      - {series: 'retaind_reader_loss_in_seconds{job="j", instance="a2", topic="orders", consumergroup="etl"}', values: 7200x60}
    alert_rule_test:
      - {eval_time: 4m, alertname: RetaindLossComing}
      - eval_time: 5m
        alertname: RetaindLossComing
        exp_alerts: &warned
          - exp_labels: &warning {severity: warning, cluster_id: A, topic: orders, consumergroup: etl}
            exp_annotations: &coming
              summary: Group "etl" loses data in orders in 2h 0m 0s.
              description: At its present pace retention overtakes it. `retaind status --topic orders` says what would help.
              runbook: docs/alerts.md#retaindlosscoming
      - {eval_time: 13m, alertname: RetaindLossComing, exp_alerts: *warned}
      - {eval_time: 34m, alertname: RetaindLossComing, exp_alerts: *warned}
      - eval_time: 35m
        alertname: RetaindLossComing
        exp_alerts: &paged
          - exp_labels: &critical {severity: critical, cluster_id: A, topic: orders, consumergroup: etl}
            exp_annotations: *coming
      - {eval_time: 43m, alertname: RetaindLossComing, exp_alerts: *paged}
      - {eval_time: 45m, alertname: RetaindLossComing, exp_alerts: *warned}

  - name: a group that has left the topic is never critical, however near its loss, nor after it
    interval: 1m
    input_series:
      - *a1
      - {series: 'retaind_incident_open{job="j", instance="a1", kind="at_risk", topic="orders", consumergroup="etl"}', values: 1x9 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="at_risk", topic="orders", consumergroup="etl"}', values: 0x9 stale}
      - {series: 'retaind_reader_loss_in_seconds{job="j", instance="a1", topic="orders", consumergroup="etl"}', values: 600-60x10}
      - {series: 'retaind_incident_open{job="j", instance="a1", kind="loss", topic="orders", consumergroup="etl"}', values: _x10 1x20 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="loss", topic="orders", consumergroup="etl"}', values: _x10 0x20 stale}
      - {series: 'retaind_reader_last_loss_timestamp_seconds{job="j", instance="a1", topic="orders", consumergroup="etl"}', values: _x10 590x190}
    alert_rule_test:
      - {eval_time: 10m, alertname: RetaindLossComing}
      - eval_time: 10m
        alertname: RetaindDataLost
        exp_alerts:
          - exp_labels: *warning
            exp_annotations:
              summary: Group "etl" has lost data in orders.
              description: Records were deleted before it had read them. `retaind history --topic orders` has the offsets.
              runbook: docs/alerts.md#retainddatalost
    promql_expr_test:
      - expr: group by (alertname, severity) (count_over_time(ALERTS{topic="orders"}[4h]))
        eval_time: 200m
        exp_samples:
          - {labels: '{alertname="RetaindLossComing", severity="warning"}', value: 1}
          - {labels: '{alertname="RetaindDataLost", severity="warning"}', value: 1}

  - name: commits that are gone page at once, in place of the warning
    interval: 1m
    input_series:
      - *a1
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="commit_expiring", topic="orders", consumergroup="etl"}', values: 0x19 1x10}
    alert_rule_test:
      - eval_time: 20m
        alertname: RetaindOffsetsExpiring
        exp_alerts:
          - exp_labels: *critical
            exp_annotations:
              summary: Kafka has forgotten where group "etl" is in orders.
              description: It has unread data, and would restart at auto.offset.reset. `retaind status --topic orders` has the command that puts it back.
              runbook: docs/alerts.md#retaindoffsetsexpiring

  - name: a skip warns at once, until the group is rewound
    interval: 1m
    input_series:
      - *a1
      - *a2
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="skip", topic="orders", consumergroup="etl"}', values: 0x9 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a2", kind="skip", topic="orders", consumergroup="etl"}', values: 0x9 stale}
    alert_rule_test:
      - eval_time: 0m
        alertname: RetaindOffsetsSkipped
        exp_alerts:
          - exp_labels: *warning
            exp_annotations:
              summary: Group "etl" may have skipped records in orders.
              description: Its commit jumped over them. `retaind status --topic orders` has the command that rewinds it.
              runbook: docs/alerts.md#retaindoffsetsskipped
      - {eval_time: 15m, alertname: RetaindOffsetsSkipped}

  - name: a hold is a notice from when it is written, and through a resize
    interval: 1m
    input_series:
      - *a1
      - {series: 'retaind_hold_info{job="j", instance="a1", topic="orders", consumergroup="etl"}', values: 1x19 stale}
      - {series: 'retaind_hold_state{job="j", instance="a1", topic="orders", state="raising"}', values: 1x2 stale _x6 1 stale}
      - {series: 'retaind_hold_state{job="j", instance="a1", topic="orders", state="held"}', values: _x3 1x6 stale 1x8 stale}
    alert_rule_test:
      - {eval_time: 2m, alertname: RetaindHoldTaken}
      - eval_time: 3m
        alertname: RetaindHoldTaken
        exp_alerts: &notice
          - exp_labels: {severity: info, cluster_id: A, topic: orders, consumergroup: etl}
            exp_annotations:
              summary: retaind keeps the data of orders for longer, for group "etl".
              description: '`retaind status --topic orders` says why, and until when the hold protects.'
              runbook: docs/alerts.md#retaindholdtaken
      - {eval_time: 10m, alertname: RetaindHoldTaken, exp_alerts: *notice}
      - {eval_time: 25m, alertname: RetaindHoldTaken}
