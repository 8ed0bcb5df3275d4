# Unit tests for promtool. a1 and a2 are agents of cluster A, in pods of their own and with the target label env.
# The rule of the topic "orders" has the label team. A sample a minute.
rule_files: [../retaind.rules.yml]
tests:
  - name: what both agents say of a topic is one alert, with the rule's labels and the targets'
    interval: 1m
    input_series:
      - {series: 'retaind_agent_info{job="j", instance="a1", pod="p1", env="prod", cluster_id="A", broker_id="1", version="1", mode="enforce"}', values: 1x20}
      - {series: 'retaind_agent_info{job="j", instance="a2", pod="p2", env="prod", cluster_id="A", broker_id="2", version="1", mode="enforce"}', values: 1x20}
      - {series: 'retaind_report_complete{job="j", instance="a1", pod="p1", env="prod"}', values: 1x20}
      - {series: 'retaind_report_complete{job="j", instance="a2", pod="p2", env="prod"}', values: 1x20}
      - {series: 'retaind_incident_critical{job="j", instance="a1", pod="p1", env="prod", kind="at_risk", topic="orders", team="payments", consumergroup="etl"}', values: 1x20}
      - {series: 'retaind_incident_critical{job="j", instance="a2", pod="p2", env="prod", kind="at_risk", topic="orders", team="payments", consumergroup="etl"}', values: 1x20}
      - {series: 'retaind_incident_critical{job="j", instance="a1", pod="p1", env="prod", kind="shed", topic="orders", team="payments"}', values: 1x20}
      - {series: 'retaind_incident_critical{job="j", instance="a2", pod="p2", env="prod", kind="shed", topic="orders", team="payments"}', values: 1x20}
      - {series: 'retaind_hold_info{job="j", instance="a1", pod="p1", env="prod", topic="orders", team="payments", consumergroup="etl"}', values: 1x20}
      - {series: 'retaind_hold_info{job="j", instance="a2", pod="p2", env="prod", topic="orders", team="payments", consumergroup="etl"}', values: 1x20}
      - {series: 'retaind_hold_state{job="j", instance="a1", pod="p1", env="prod", topic="orders", state="held"}', values: 1x20}
      - {series: 'retaind_hold_state{job="j", instance="a2", pod="p2", env="prod", topic="orders", state="held"}', values: 1x20}
      - {series: 'retaind_hold_start_timestamp_seconds{job="j", instance="a1", pod="p1", env="prod", topic="orders"}', values: -900000x20}
      - {series: 'retaind_hold_start_timestamp_seconds{job="j", instance="a2", pod="p2", env="prod", topic="orders"}', values: -900000x20}
      - {series: 'retaind_hold_protected_until_timestamp_seconds{job="j", instance="a1", pod="p1", env="prod", topic="orders"}', values: 9000x20}
      - {series: 'retaind_hold_protected_until_timestamp_seconds{job="j", instance="a2", pod="p2", env="prod", topic="orders"}', values: 9000x20}
      - {series: 'retaind_freeze_start_timestamp_seconds{job="j", instance="a1", pod="p1", env="prod", topic="orders"}', values: -900000x20}
      - {series: 'retaind_freeze_start_timestamp_seconds{job="j", instance="a2", pod="p2", env="prod", topic="orders"}', values: -900000x20}
      - {series: 'retaind_freeze_start_timestamp_seconds{job="j", instance="a1", pod="p1", env="prod", topic="plain"}', values: -900000x20}
      - {series: 'retaind_freeze_start_timestamp_seconds{job="j", instance="a2", pod="p2", env="prod", topic="plain"}', values: -900000x20}
      # Only a1 has a replica.
      - {series: 'retaind_topic_info{job="j", instance="a1", pod="p1", env="prod", topic="orders", team="payments"}', values: 1x20}
      - {series: 'retaind_doctor_last_run_timestamp_seconds{job="j", instance="a1", pod="p1", env="prod"}', values: 1x20}
      - {series: 'retaind_doctor_topic_finding_timestamp_seconds{job="j", instance="a1", pod="p1", env="prod", check="hot", severity="warning", topic="orders", team="payments"}', values: 1x20}
      # Losses whose incident was never scraped.
      - {series: 'retaind_reader_info{job="j", instance="a1", pod="p1", env="prod", topic="orders", team="payments", consumergroup="late"}', values: 1x20}
      - {series: 'retaind_reader_last_loss_timestamp_seconds{job="j", instance="a1", pod="p1", env="prod", topic="orders", consumergroup="late"}', values: -7200x20}
      - {series: 'retaind_reader_last_loss_timestamp_seconds{job="j", instance="a1", pod="p1", env="prod", topic="plain", consumergroup="late"}', values: -7200x20}
    promql_expr_test:
      - expr: count without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="RetaindLossComing", cluster_id="A", env="prod", topic="orders", team="payments", consumergroup="etl"}', value: 1}
          - {labels: '{alertname="RetaindHoldShed", cluster_id="A", env="prod", topic="orders", team="payments"}', value: 1}
          - {labels: '{alertname="RetaindHoldTaken", cluster_id="A", env="prod", topic="orders", team="payments", consumergroup="etl"}', value: 1}
          - {labels: '{alertname="RetaindHoldEnding", cluster_id="A", env="prod", topic="orders", team="payments"}', value: 1}
          - {labels: '{alertname="RetaindFrozenTooLong", cluster_id="A", env="prod", topic="orders", team="payments"}', value: 1}
          - {labels: '{alertname="RetaindFrozenTooLong", cluster_id="A", env="prod", topic="plain"}', value: 1}
          - {labels: '{alertname="RetaindDoctorWarns", cluster_id="A", env="prod", topic="orders", team="payments", check="hot"}', value: 1}
          - {labels: '{alertname="RetaindDataLost", cluster_id="A", env="prod", topic="orders", team="payments", consumergroup="late"}', value: 1}
          - {labels: '{alertname="RetaindDataLost", cluster_id="A", env="prod", topic="plain", consumergroup="late"}', value: 1}

  - name: alerts about the cluster and its disks keep the targets' labels
    interval: 1m
    input_series:
      - {series: 'retaind_agent_info{job="j", instance="a1", pod="p1", env="prod", cluster_id="A", broker_id="1", version="1", mode="enforce"}', values: 1x70}
      - {series: 'retaind_agent_info{job="j", instance="a2", pod="p2", env="prod", cluster_id="A", broker_id="2", version="1", mode="enforce"}', values: 1x70}
      - {series: 'retaind_report_available{job="j", instance="a1", pod="p1", env="prod"}', values: 1x70}
      - {series: 'retaind_report_available{job="j", instance="a2", pod="p2", env="prod"}', values: 1x70}
      - {series: 'retaind_report_complete{job="j", instance="a1", pod="p1", env="prod"}', values: 1x70}
      - {series: 'retaind_report_complete{job="j", instance="a2", pod="p2", env="prod"}', values: 0x70}
      - {series: 'retaind_agents{job="j", instance="a1", pod="p1", env="prod", state="none"}', values: 2x70}
      - {series: 'retaind_holds{job="j", instance="a1", pod="p1", env="prod"}', values: 1x70}
      - {series: 'retaind_holds{job="j", instance="a2", pod="p2", env="prod"}', values: 1x70}
      - {series: 'retaind_incident_open{job="j", instance="a1", pod="p1", env="prod", kind="cannot_act"}', values: 1x70}
      - {series: 'retaind_incident_open{job="j", instance="a2", pod="p2", env="prod", kind="cannot_act"}', values: 1x70}
      - {series: 'retaind_agent_rules_differ{job="j", instance="a1", pod="p1", env="prod"}', values: 1x70}
      - {series: 'retaind_agent_rules_differ{job="j", instance="a2", pod="p2", env="prod"}', values: 1x70}
      - {series: 'retaind_config_last_reload_successful{job="j", instance="a1", pod="p1", env="prod"}', values: 0x70}
      - {series: 'retaind_config_last_reload_successful{job="j", instance="a2", pod="p2", env="prod"}', values: 0x70}
      - {series: 'retaind_agent_journal_writable{job="j", instance="a1", pod="p1", env="prod"}', values: 0x70}
      - {series: 'retaind_agent_journal_writable{job="j", instance="a2", pod="p2", env="prod"}', values: 0x70}
      - {series: 'retaind_webhook_failing{job="j", instance="a1", pod="p1", env="prod", webhook="0"}', values: 1x70}
      - {series: 'retaind_webhook_failing{job="j", instance="a2", pod="p2", env="prod", webhook="0"}', values: 1x70}
      - {series: 'retaind_disk_stuck_bytes{job="j", instance="a1", pod="p1", env="prod", path="/data", cause="cleaner"}', values: 9x70}
      - {series: 'retaind_disk_stuck_bytes{job="j", instance="a2", pod="p2", env="prod", path="/data", cause="cleaner"}', values: 9x70}
      - {series: 'retaind_disk_in_reserve{job="j", instance="a1", pod="p1", env="prod", path="/data"}', values: 1x70}
      - {series: 'retaind_incident_open{job="j", instance="a2", pod="p2", env="prod", kind="disk_filling", path="/data"}', values: 1x70}
    promql_expr_test:
      - expr: count without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="RetaindBlind", cluster_id="A", env="prod"}', value: 1}
          - {labels: '{alertname="RetaindAgentMissing", cluster_id="A", env="prod"}', value: 1}
          - {labels: '{alertname="RetaindHoldWithoutAgent", cluster_id="A", env="prod"}', value: 1}
          - {labels: '{alertname="RetaindCannotAct", cluster_id="A", env="prod"}', value: 1}
          - {labels: '{alertname="RetaindRulesDiffer", cluster_id="A", env="prod"}', value: 1}
          - {labels: '{alertname="RetaindConfigReloadFailed", cluster_id="A", env="prod"}', value: 1}
          - {labels: '{alertname="RetaindJournalUnwritable", cluster_id="A", env="prod"}', value: 1}
          - {labels: '{alertname="RetaindWebhookFailing", cluster_id="A", env="prod", webhook="0"}', value: 1}
          - {labels: '{alertname="RetaindRetentionStuck", cluster_id="A", env="prod", cause="cleaner"}', value: 1}
          - {labels: '{alertname="RetaindDiskLow", cluster_id="A", env="prod", instance="a1", pod="p1", broker_id="1", path="/data"}', value: 1}
          - {labels: '{alertname="RetaindDiskFilling", cluster_id="A", env="prod", instance="a2", pod="p2", broker_id="2", path="/data"}', value: 1}

  - name: so does the page for a cluster whose targets have all gone
    interval: 1m
    input_series:
      - {series: 'retaind_agent_info{job="j", instance="a1", pod="p1", env="prod", cluster_id="A", broker_id="1", version="1", mode="enforce"}', values: 1x9 stale}
      - {series: 'retaind_agent_info{job="j", instance="a2", pod="p2", env="prod", cluster_id="A", broker_id="2", version="1", mode="enforce"}', values: 1x9 stale}
      - {series: 'up{job="j", instance="a1", pod="p1", env="prod"}', values: 1x9 stale}
      - {series: 'up{job="j", instance="a2", pod="p2", env="prod"}', values: 1x9 stale}
      - {series: 'retaind_report_complete{job="j", instance="a1", pod="p1", env="prod"}', values: 1x9 stale}
      - {series: 'retaind_report_complete{job="j", instance="a2", pod="p2", env="prod"}', values: 1x9 stale}
    promql_expr_test:
      - expr: count without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 200m
        exp_samples:
          - {labels: '{alertname="RetaindClusterUnwatched", cluster_id="A", env="prod"}', value: 1}
