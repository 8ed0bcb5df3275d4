# Unit tests for promtool. a1 and a2 are agents of cluster A, and b1 of cluster B. A sample a minute.
rule_files: [../retaind.rules.yml]
tests:
  - name: both agents of cluster A have every fault, and cluster B has none
    interval: 1m
    input_series:
      - &a1 {series: 'retaind_agent_info{job="j", instance="a1", cluster_id="A", broker_id="1"}', values: 1x200}
      - {series: 'retaind_agent_info{job="j", instance="a2", cluster_id="A", broker_id="2"}', values: 1x200}
      - {series: 'retaind_agent_info{job="j", instance="b1", cluster_id="B", broker_id="1"}', values: 1x200}
      - {series: 'retaind_agent_rules_differ{job="j", instance="a1"}', values: 1x69 0x20}
      - {series: 'retaind_agent_rules_differ{job="j", instance="a2"}', values: 1x69 0x20}
      - {series: 'retaind_agent_rules_differ{job="j", instance="b1"}', values: 0x90}
      - {series: 'retaind_config_last_reload_successful{job="j", instance="a1"}', values: 0x69 1x20}
      - {series: 'retaind_config_last_reload_successful{job="j", instance="a2"}', values: 0x69 1x20}
      - {series: 'retaind_config_last_reload_successful{job="j", instance="b1"}', values: 1x90}
      - {series: 'retaind_incident_open{job="j", instance="a1", kind="strimzi_failing"}', values: 1x60 stale}
      - {series: 'retaind_agent_journal_writable{job="j", instance="a1"}', values: 0x69 1x20}
      - {series: 'retaind_agent_journal_writable{job="j", instance="a2"}', values: 0x69 1x20}
      - {series: 'retaind_agent_journal_writable{job="j", instance="b1"}', values: 1x90}
      - {series: 'retaind_webhook_failing{job="j", instance="a1", webhook="0"}', values: 1x69 0x20}
      - {series: 'retaind_webhook_failing{job="j", instance="a2", webhook="0"}', values: 1x69 0x20}
      - {series: 'retaind_webhook_failing{job="j", instance="b1", webhook="0"}', values: 0x90}
      - {series: 'retaind_doctor_findings{job="j", instance="a1", check="size-first", severity="warning"}', values: 3x69 0x20}
      - {series: 'retaind_doctor_findings{job="j", instance="a2", check="size-first", severity="warning"}', values: 3x69 0x20}
      - {series: 'retaind_doctor_findings{job="j", instance="b1", check="size-first", severity="warning"}', values: 0x90}
      - {series: 'retaind_doctor_findings{job="j", instance="b1", check="size-first", severity="info"}', values: 5x90}
      # A run at 30m no longer names the topic "mended". After 40m the agent restarts, and has no run for a while.
      - {series: 'retaind_doctor_last_run_timestamp_seconds{job="j", instance="b1"}', values: 1x29 1800x10 stale _x19 3600x29}
      - {series: 'retaind_doctor_findings{job="j", instance="b1", check="hot", severity="warning"}', values: 2x29 1x10 stale _x19 0x29}
      - {series: 'retaind_doctor_topic_finding_timestamp_seconds{job="j", instance="b1", check="hot", severity="warning", topic="orders"}', values: 1x29 1800x10 stale}
      - {series: 'retaind_doctor_topic_finding_timestamp_seconds{job="j", instance="b1", check="hot", severity="warning", topic="mended"}', values: 1x29 stale}
    alert_rule_test:
      - {eval_time: 70m, alertname: RetaindRulesDiffer}
      - eval_time: 60m
        alertname: RetaindRulesDiffer
        exp_alerts:
          - exp_labels: {severity: warning, cluster_id: A}
            exp_annotations:
              summary: The agents of cluster A run different rules.
              description: Nothing is released or reclaimed until they agree. `retaind status` shows which differ.
              runbook: docs/alerts.md#retaindrulesdiffer
      - {eval_time: 70m, alertname: RetaindConfigReloadFailed}
      - eval_time: 5m
        alertname: RetaindConfigReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, cluster_id: A}
            exp_annotations:
              summary: 'Agents that refused a new config in cluster A: 2.'
              description: They run on the old one, and may not survive a restart. `retaind check-config` names the fault.
              runbook: docs/alerts.md#retaindconfigreloadfailed
      - {eval_time: 70m, alertname: RetaindStrimziFailing}
      - eval_time: 16m
        alertname: RetaindStrimziFailing
        exp_alerts:
          - exp_labels: {severity: warning, cluster_id: A}
            exp_annotations:
              summary: KafkaTopics of cluster A cannot be paused or resumed.
              description: The topic operator may undo a hold, or stay paused after one. `retaind status` has the API server's reason.
              runbook: docs/alerts.md#retaindstrimzifailing
      - {eval_time: 70m, alertname: RetaindJournalUnwritable}
      - eval_time: 15m
        alertname: RetaindJournalUnwritable
        exp_alerts:
          - exp_labels: {severity: warning, cluster_id: A}
            exp_annotations:
              summary: 'Agents that cannot write state_dir in cluster A: 2.'
              description: A restart would forget the losses that they have seen.
              runbook: docs/alerts.md#retaindjournalunwritable
      - {eval_time: 70m, alertname: RetaindDoctorWarns}
      - eval_time: 50m
        alertname: RetaindDoctorWarns
        exp_alerts:
          - exp_labels: {severity: warning, cluster_id: B, check: hot, topic: orders}
            exp_annotations:
              summary: Doctor's check hot warns about topic orders in cluster B.
              description: '`retaind doctor --only hot` has the finding and the fix.'
              runbook: docs/alerts.md#retainddoctorwarns
          - exp_labels: {severity: warning, cluster_id: A, check: size-first}
            exp_annotations:
              summary: Doctor's check size-first warns about cluster A.
              description: '`retaind doctor --only size-first` has the finding and the fix.'
              runbook: docs/alerts.md#retainddoctorwarns
      - {eval_time: 70m, alertname: RetaindWebhookFailing}
      - eval_time: 10m
        alertname: RetaindWebhookFailing
        exp_alerts: &webhook
          - exp_labels: {severity: warning, cluster_id: A, webhook: 0}
            exp_annotations:
              summary: Incidents of cluster A do not reach the webhook notify[0].
              description: Deliveries fail, or messages were given up within the last hour. The agent's log has the reason.
              runbook: docs/alerts.md#retaindwebhookfailing

  - name: a message that was given up warns though the webhook has recovered
    interval: 1m
    input_series:
      - *a1
      - {series: 'retaind_webhook_failing{job="j", instance="a1", webhook="0"}', values: 0x90}
      - {series: 'retaind_webhook_dropped_messages_total{job="j", instance="a1", webhook="0"}', values: 0x9 1x80}
    alert_rule_test:
      - {eval_time: 20m, alertname: RetaindWebhookFailing, exp_alerts: *webhook}
      - {eval_time: 75m, alertname: RetaindWebhookFailing}
