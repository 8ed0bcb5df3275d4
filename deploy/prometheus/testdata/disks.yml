# Unit tests for promtool. a1 and a2 are agents of cluster A, and b1 of cluster B. A sample a minute.
rule_files: [../retaind.rules.yml]
tests:
  - name: each disk has one alert at a time
    interval: 1m
    input_series:
      - &a1 {series: 'retaind_agent_info{job="j", instance="a1", cluster_id="A", broker_id="1"}', values: 1x60}
      - &a2 {series: 'retaind_agent_info{job="j", instance="a2", cluster_id="A", broker_id="2"}', values: 1x60}
      - &b1 {series: 'retaind_agent_info{job="j", instance="b1", cluster_id="B", broker_id="1"}', values: 1x60}
      - {series: 'retaind_disk_in_reserve{job="j", instance="a1", path="/data"}', values: 1x60}
      - {series: 'retaind_disk_full_in_seconds{job="j", instance="a1", path="/data"}', values: 7200-60x60}
      - {series: 'retaind_incident_open{job="j", instance="a1", kind="disk_filling", path="/data"}', values: _x30 1x30}
      - {series: 'retaind_disk_in_reserve{job="j", instance="a2", path="/data"}', values: 0x60}
      - {series: 'retaind_disk_full_in_seconds{job="j", instance="a2", path="/data"}', values: 80000x60}
      - {series: 'retaind_disk_in_reserve{job="j", instance="b1", path="/data"}', values: 0x60}
      - {series: 'retaind_disk_full_in_seconds{job="j", instance="b1", path="/data"}', values: 80000x10 90000x50}
    alert_rule_test:
      - {eval_time: 14m, alertname: RetaindDiskLow}
      - {eval_time: 29m, alertname: RetaindDiskFilling}
      - eval_time: 15m
        alertname: RetaindDiskLow
        exp_alerts:
          - &lowOnA1
            exp_labels: {severity: warning, cluster_id: A, broker_id: 1, instance: a1, path: /data}
            exp_annotations:
              summary: /data on a1 is in its reserve, or fills within a day.
              description: &low '`retaind disk` there shows what uses the space.'
              runbook: docs/alerts.md#retainddisklow
          - &lowOnA2
            exp_labels: {severity: warning, cluster_id: A, broker_id: 2, instance: a2, path: /data}
            exp_annotations: {summary: '/data on a2 is in its reserve, or fills within a day.', description: *low, runbook: docs/alerts.md#retainddisklow}
      - {eval_time: 30m, alertname: RetaindDiskLow, exp_alerts: [*lowOnA2]}
      - eval_time: 30m
        alertname: RetaindDiskFilling
        exp_alerts:
          - exp_labels: {severity: critical, cluster_id: A, broker_id: 1, instance: a1, path: /data}
            exp_annotations:
              summary: /data on a1 is about to fill.
              description: Nothing harmless is left to free, and a full log dir stops the broker. `retaind status` there says what goes next.
              runbook: docs/alerts.md#retainddiskfilling

  - name: a disk in its reserve warns with no forecast
    interval: 1m
    input_series:
      - *a1
      - {series: 'retaind_disk_in_reserve{job="j", instance="a1", path="/data"}', values: 1x60}
    alert_rule_test:
      - {eval_time: 15m, alertname: RetaindDiskLow, exp_alerts: [*lowOnA1]}

  - name: stuck data is summed over a cluster's disks
    interval: 1m
    input_series:
      - *a1
      - *a2
      - *b1
      - {series: 'retaind_disk_stuck_bytes{job="j", instance="a1", path="/data", cause="cleaner"}', values: 1048576x60}
      - {series: 'retaind_disk_stuck_bytes{job="j", instance="a2", path="/data", cause="cleaner"}', values: 1048576x60}
      - {series: 'retaind_disk_stuck_bytes{job="j", instance="b1", path="/data", cause="cleaner"}', values: 1048576x10 stale}
    alert_rule_test:
      - {eval_time: 29m, alertname: RetaindRetentionStuck}
      - eval_time: 30m
        alertname: RetaindRetentionStuck
        exp_alerts:
          - exp_labels: {severity: warning, cluster_id: A, cause: cleaner}
            exp_annotations:
              summary: 2MiB should have been deleted and is still there (cleaner).
              description: '`retaind disk` names the topics.'
              runbook: docs/alerts.md#retaindretentionstuck
