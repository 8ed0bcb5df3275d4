# Unit tests for promtool. c1 and c2 cover cluster A with no disk, and a1 is beside its broker 1. A sample a minute.
rule_files: [../retaind.rules.yml]
tests:
  - name: two agents with no disk give one alert for each disk, also when a pod is replaced
    interval: 1m
    input_series:
      - &c1 {series: 'retaind_agent_info{job="j", instance="c1", pod="p1", cluster_id="A"}', values: 1x60}
      - {series: 'retaind_agent_info{job="j", instance="c2", pod="p2", cluster_id="A"}', values: 1x35 stale}
      - &described1 {series: 'retaind_disk_described{job="j", instance="c1", pod="p1", broker="1", path="/data"}', values: 1x60}
      - &described2 {series: 'retaind_disk_described{job="j", instance="c1", pod="p1", broker="2", path="/data"}', values: 1x60}
      - {series: 'retaind_disk_described{job="j", instance="c2", pod="p2", broker="1", path="/data"}', values: 1x35 stale}
      - &low1 {series: 'retaind_disk_in_reserve{job="j", instance="c1", pod="p1", broker="1", path="/data"}', values: 1x60}
      - &low2 {series: 'retaind_disk_in_reserve{job="j", instance="c1", pod="p1", broker="2", path="/data"}', values: 1x60}
      - {series: 'retaind_disk_in_reserve{job="j", instance="c2", pod="p2", broker="1", path="/data"}', values: 1x35 stale}
      - {series: 'retaind_incident_open{job="j", instance="c1", pod="p1", kind="disk_filling", broker="1", path="/data"}', values: _x33 1x27}
      - {series: 'retaind_incident_open{job="j", instance="c2", pod="p2", kind="disk_filling", broker="1", path="/data"}', values: _x30 1x5 stale}
    alert_rule_test:
      - eval_time: 15m
        alertname: RetaindDiskLow
        exp_alerts:
          - exp_labels: {severity: warning, cluster_id: A, broker: 1, path: /data}
            exp_annotations:
              summary: /data on broker 1 is in its reserve, or fills within a day.
              description: &low '`retaind disk` there shows what uses the space.'
              runbook: docs/alerts.md#retainddisklow
          - &lowOn2
            exp_labels: {severity: warning, cluster_id: A, broker: 2, path: /data}
            exp_annotations: {summary: '/data on broker 2 is in its reserve, or fills within a day.', description: *low, runbook: docs/alerts.md#retainddisklow}
      - {eval_time: 30m, alertname: RetaindDiskLow, exp_alerts: [*lowOn2]}
      - eval_time: 30m
        alertname: RetaindDiskFilling
        exp_alerts: &filling
          - exp_labels: {severity: critical, cluster_id: A, broker: 1, path: /data}
            exp_annotations:
              summary: /data on broker 1 is about to fill.
              description: Nothing harmless is left to free, and a full log dir stops the broker. `retaind status` there says what goes next.
              runbook: docs/alerts.md#retainddiskfilling
      - {eval_time: 34m, alertname: RetaindDiskFilling, exp_alerts: *filling}
      - {eval_time: 50m, alertname: RetaindDiskFilling, exp_alerts: *filling}

  - name: a disk is left to its own agent
    interval: 1m
    input_series:
      - *c1
      - *described1
      - *described2
      - *low1
      - *low2
      - {series: 'retaind_incident_open{job="j", instance="c1", pod="p1", kind="disk_filling", broker="1", path="/data"}', values: 1x60}
      - {series: 'retaind_agent_info{job="j", instance="a1", cluster_id="A", broker_id="1"}', values: 1x60}
      - {series: 'retaind_disk_readable{job="j", instance="a1", path="/data"}', values: 1x60}
      - {series: 'retaind_disk_in_reserve{job="j", instance="a1", path="/data"}', values: 1x60}
    alert_rule_test:
      - {eval_time: 15m, alertname: RetaindDiskFilling}
      - eval_time: 15m
        alertname: RetaindDiskLow
        exp_alerts:
          - *lowOn2
          - exp_labels: {severity: warning, cluster_id: A, broker_id: 1, instance: a1, path: /data}
            exp_annotations: {summary: '/data on a1 is in its reserve, or fills within a day.', description: *low, runbook: docs/alerts.md#retainddisklow}

  - name: a mix pages once for a loss, and misses no agent
    interval: 1m
    input_series:
      - *c1
      - {series: 'retaind_agent_info{job="j", instance="a1", cluster_id="A", broker_id="1"}', values: 1x60}
      - {series: 'retaind_report_complete{job="j", instance="c1", pod="p1"}', values: 1x60}
      - {series: 'retaind_report_complete{job="j", instance="a1"}', values: 1x60}
      - {series: 'retaind_agents{job="j", instance="c1", pod="p1", state="fresh"}', values: 2x60}
      - {series: 'retaind_agents{job="j", instance="c1", pod="p1", state="none"}', values: 0x60}
      - {series: 'retaind_incident_critical{job="j", instance="c1", pod="p1", kind="loss", topic="orders", consumergroup="billing"}', values: 1x60}
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="loss", topic="orders", consumergroup="billing"}', values: 1x60}
    alert_rule_test:
      - {eval_time: 20m, alertname: RetaindAgentMissing}
      - {eval_time: 20m, alertname: RetaindClusterUnwatched}
      - eval_time: 20m
        alertname: RetaindDataLost
        exp_alerts:
          - exp_labels: {severity: critical, cluster_id: A, topic: orders, consumergroup: billing}
            exp_annotations:
              summary: Group "billing" has lost data in orders.
              description: Records were deleted before it had read them. `retaind history --topic orders` has the offsets.
              runbook: docs/alerts.md#retainddatalost
