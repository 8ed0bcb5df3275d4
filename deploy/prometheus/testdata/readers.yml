# Unit tests for promtool. a1 and a2 are agents of cluster A, and b1 of cluster B. A sample a minute.
rule_files: [../retaind.rules.yml]
tests:
  - name: a loss pages once for each cluster, from the first sample of a new series
    interval: 1m
    input_series:
      - &a1 {series: 'retaind_agent_info{job="j", instance="a1", cluster_id="A", broker_id="1"}', values: 1x300}
      - &a2 {series: 'retaind_agent_info{job="j", instance="a2", cluster_id="A", broker_id="2"}', values: 1x300}
      - &b1 {series: 'retaind_agent_info{job="j", instance="b1", cluster_id="B", broker_id="1"}', values: 1x300}
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="loss", topic="orders", consumergroup="etl"}', values: _x10 1x59 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a2", kind="loss", topic="orders", consumergroup="etl"}', values: _x10 1x59 stale}
      - {series: 'retaind_incident_critical{job="j", instance="b1", kind="loss", topic="orders", consumergroup="etl"}', values: _x20 1x59 stale}
      - {series: 'retaind_reader_last_loss_timestamp_seconds{job="j", instance="a1", topic="orders", consumergroup="etl"}', values: _x10 590x200}
      - {series: 'retaind_reader_last_loss_timestamp_seconds{job="j", instance="a2", topic="orders", consumergroup="etl"}', values: _x10 595x200}
    alert_rule_test:
      - {eval_time: 9m, alertname: RetaindDataLost}
      - eval_time: 10m
        alertname: RetaindDataLost
        exp_alerts:
          - &lostInA
            exp_labels: {severity: critical, cluster_id: A, topic: orders, consumergroup: etl}
            exp_annotations: &lost
              summary: Group "etl" has lost data in orders.
              description: Records were deleted before it had read them. `retaind history --topic orders` has the offsets.
              runbook: docs/alerts.md#retainddatalost
      - eval_time: 20m
        alertname: RetaindDataLost
        exp_alerts:
          - *lostInA
          - {exp_labels: {severity: critical, cluster_id: B, topic: orders, consumergroup: etl}, exp_annotations: *lost}
      - {eval_time: 90m, alertname: RetaindDataLost}

  - name: a loss pages though its incident opened and closed while nothing was scraped, but an old one does not
    interval: 1m
    input_series:
      - *a1
      - {series: 'retaind_reader_last_loss_timestamp_seconds{job="j", instance="a1", topic="orders", consumergroup="etl"}', values: -9000x70 stale _x108 5000x100}
      - {series: 'retaind_reader_last_loss_timestamp_seconds{job="j", instance="a1", topic="orders", consumergroup="known"}', values: -9000x70 stale _x108 -9000x100}
      - {series: 'retaind_reader_last_loss_timestamp_seconds{job="j", instance="a1", topic="orders", consumergroup="ancient"}', values: _x180 -90000x100}
    alert_rule_test:
      - {eval_time: 179m, alertname: RetaindDataLost}
      - {eval_time: 180m, alertname: RetaindDataLost, exp_alerts: [*lostInA]}
      - {eval_time: 245m, alertname: RetaindDataLost}

  - name: an alert lasts through an upgrade, two versions at once, and an agent that cannot name its cluster
    interval: 1m
    input_series:
      - {series: 'up{job="j", instance="a1"}', values: 1x9 0 0 1x30}
      - {series: 'retaind_agent_info{job="j", instance="a1", cluster_id="A", broker_id="1", version="1"}', values: 1x9 stale}
      - {series: 'retaind_agent_info{job="j", instance="a1", cluster_id="A", broker_id="1", version="2"}', values: _x13 1x3 stale}
      - {series: 'retaind_agent_info{job="j", instance="a1", cluster_id="A", broker_id="1", version="3"}', values: _x15 1x4 stale}
      - {series: 'retaind_agent_info{job="j", instance="a1", version="3"}', values: _x20 1x20}
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="loss", topic="orders", consumergroup="etl"}', values: 1x9 stale _ _ 1x30}
    promql_expr_test:
      # It fires at each of the 41 evaluations, with the same labels.
      - expr: count_over_time(ALERTS{alertname="RetaindDataLost"}[40m30s])
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="RetaindDataLost", alertstate="firing", severity="critical", cluster_id="A", topic="orders", consumergroup="etl"}', value: 41}

  - name: an agent that has never named its cluster still pages
    interval: 1m
    input_series:
      - {series: 'retaind_report_available{job="j", instance="x"}', values: 1x5}
      - {series: 'retaind_incident_critical{job="j", instance="x", kind="loss", topic="orders", consumergroup="etl"}', values: 1x5}
    alert_rule_test:
      - eval_time: 1m
        alertname: RetaindDataLost
        exp_alerts: [{exp_labels: {severity: critical, topic: orders, consumergroup: etl}, exp_annotations: *lost}]

  - name: an address that passes to another cluster's agent takes that cluster's id
    interval: 1m
    input_series:
      - {series: 'up{job="j", instance="x"}', values: 1x20}
      - {series: 'retaind_agent_info{job="j", instance="x", cluster_id="B", broker_id="1"}', values: 1x4 stale}
      - {series: 'retaind_agent_info{job="j", instance="x", cluster_id="A", broker_id="1"}', values: _x5 1x15}
      - {series: 'retaind_incident_critical{job="j", instance="x", kind="loss", topic="orders", consumergroup="etl"}', values: _x5 1x15}
    alert_rule_test:
      - {eval_time: 6m, alertname: RetaindDataLost, exp_alerts: [*lostInA]}

  - name: a distant loss pages after five minutes with the worst replica's time, and a consumer's restart does not
    interval: 1m
    input_series:
      - *a1
      - *a2
      - *b1
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="at_risk", topic="orders", consumergroup="etl"}', values: 1x20 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a2", kind="at_risk", topic="orders", consumergroup="etl"}', values: 1x20 stale}
      - {series: 'retaind_reader_loss_in_seconds{job="j", instance="a1", topic="orders", consumergroup="etl"}', values: 9000x40}
      - {series: 'retaind_reader_loss_in_seconds{job="j", instance="a2", topic="orders", consumergroup="etl"}', values: 7200x40}
      - {series: 'retaind_incident_critical{job="j", instance="b1", kind="at_risk", topic="orders", consumergroup="etl"}', values: _ 1x3 stale}
      - {series: 'retaind_reader_loss_in_seconds{job="j", instance="b1", topic="orders", consumergroup="etl"}', values: 3600x40}
    alert_rule_test:
      - {eval_time: 4m, alertname: RetaindLossComing}
      - eval_time: 7m
        alertname: RetaindLossComing
        exp_alerts:
          - exp_labels: &etl {severity: critical, cluster_id: A, topic: orders, consumergroup: etl}
            exp_annotations:
              summary: Group "etl" loses data in orders in 2h 0m 0s.
              description: &coming At its present pace retention overtakes it. `retaind status --topic orders` says what would help.
              runbook: docs/alerts.md#retaindlosscoming
      - {eval_time: 26m, alertname: RetaindLossComing}

  - name: a near loss pages at once, and gives way to the loss itself
    interval: 1m
    input_series:
      - *a1
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="at_risk", topic="orders", consumergroup="etl"}', values: 1x20}
      - {series: 'retaind_reader_loss_in_seconds{job="j", instance="a1", topic="orders", consumergroup="etl"}', values: 600-60x10}
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="loss", topic="orders", consumergroup="etl"}', values: _x10 1x10}
    alert_rule_test:
      - eval_time: 0m
        alertname: RetaindLossComing
        exp_alerts:
          - exp_labels: *etl
            exp_annotations: {summary: Group "etl" loses data in orders in 10m 0s., description: *coming, runbook: docs/alerts.md#retaindlosscoming}
      - {eval_time: 10m, alertname: RetaindLossComing}

  - name: a group at risk pages though its time is unknown or dropped
    interval: 1m
    input_series:
      - *a1
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="at_risk", topic="orders", consumergroup="etl"}', values: 1x20}
    alert_rule_test:
      - eval_time: 5m
        alertname: RetaindLossComing
        exp_alerts:
          - exp_labels: *etl
            exp_annotations: {summary: Group "etl" loses data in orders soon., description: *coming, runbook: docs/alerts.md#retaindlosscoming}

  - name: expiring offsets, of a group whose id needs quoting
    interval: 1m
    input_series:
      - *a1
      - *a2
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="commit_expiring", topic="orders", consumergroup="a\"b\nc"}', values: 0x20}
      - {series: 'retaind_incident_critical{job="j", instance="a2", kind="commit_expiring", topic="orders", consumergroup="a\"b\nc"}', values: 0x20}
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="commit_expiring", topic="orders", consumergroup="brief"}', values: 0x2 stale}
    alert_rule_test:
      - {eval_time: 9m, alertname: RetaindOffsetsExpiring}
      - eval_time: 10m
        alertname: RetaindOffsetsExpiring
        exp_alerts:
          - exp_labels: {severity: warning, cluster_id: A, topic: orders, consumergroup: "a\"b\nc"}
            exp_annotations:
              summary: Kafka is about to forget where group "a\"b\nc" is in orders.
              description: It has unread data and no members. Start it, or commit its offsets again.
              runbook: docs/alerts.md#retaindoffsetsexpiring
