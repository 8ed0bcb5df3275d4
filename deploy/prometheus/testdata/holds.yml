# Unit tests for promtool. a1 and a2 are agents of cluster A, and b1 of cluster B. A sample a minute.
rule_files: [../retaind.rules.yml]
tests:
  - name: a hold warns within two days of its end, once past half of its life
    interval: 1m
    input_series:
      - &a1 {series: 'retaind_agent_info{job="j", instance="a1", cluster_id="A", broker_id="1"}', values: 1x90}
      - &a2 {series: 'retaind_agent_info{job="j", instance="a2", cluster_id="A", broker_id="2"}', values: 1x90}
      - {series: 'retaind_hold_start_timestamp_seconds{job="j", instance="a1", topic="orders"}', values: -900000x30}
      - {series: 'retaind_hold_start_timestamp_seconds{job="j", instance="a2", topic="orders"}', values: -900000x30}
      - {series: 'retaind_hold_protected_until_timestamp_seconds{job="j", instance="a1", topic="orders"}', values: 130200x30}
      - {series: 'retaind_hold_protected_until_timestamp_seconds{job="j", instance="a2", topic="orders"}', values: 140000x30}
      - {series: 'retaind_hold_start_timestamp_seconds{job="j", instance="a1", topic="young"}', values: 0x30}
      - {series: 'retaind_hold_protected_until_timestamp_seconds{job="j", instance="a1", topic="young"}', values: 7200x30}
      - {series: 'retaind_hold_start_timestamp_seconds{job="j", instance="a1", topic="distant"}', values: -900000x30}
      - {series: 'retaind_hold_protected_until_timestamp_seconds{job="j", instance="a1", topic="distant"}', values: 200000x30}
    alert_rule_test:
      - {eval_time: 9m, alertname: RetaindHoldEnding}
      - eval_time: 10m
        alertname: RetaindHoldEnding
        exp_alerts:
          - exp_labels: &orders {severity: warning, cluster_id: A, topic: orders}
            exp_annotations:
              summary: The hold on orders stops protecting in 1d 12h 0m 0s.
              description: '`retaind status --topic orders` says what limits it: a ceiling, give_up_after, a pin or a disk.'
              runbook: docs/alerts.md#retaindholdending

  - name: each incident that two agents report is one alert, and ends with it
    interval: 1m
    input_series:
      - *a1
      - *a2
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="give_up", topic="orders", consumergroup="etl"}', values: 0x20 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a2", kind="give_up", topic="orders", consumergroup="etl"}', values: 0x20 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="shed", topic="orders"}', values: 1x20 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a2", kind="shed", topic="orders"}', values: 1x20 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="reverted", topic="orders"}', values: 0x20 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a2", kind="reverted", topic="orders"}', values: 0x20 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="no_ceiling", topic="orders"}', values: 0x20 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a2", kind="no_ceiling", topic="orders"}', values: 0x20 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="release_blocked", topic="orders"}', values: 0x20 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a2", kind="release_blocked", topic="orders"}', values: 0x20 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="outside_change", topic="orders"}', values: 0x20 stale}
      - {series: 'retaind_incident_critical{job="j", instance="a2", kind="outside_change", topic="orders"}', values: 0x20 stale}
    alert_rule_test:
      - {eval_time: 26m, alertname: RetaindHoldGivingUp}
      - eval_time: 10m
        alertname: RetaindHoldGivingUp
        exp_alerts:
          - exp_labels: {severity: warning, cluster_id: A, topic: orders, consumergroup: etl}
            exp_annotations:
              summary: retaind is giving up on group "etl" in orders.
              description: It makes no progress, and stops being protected. Start it, or raise give_up_after.
              runbook: docs/alerts.md#retaindholdgivingup
      - {eval_time: 26m, alertname: RetaindHoldShed}
      - eval_time: 0m
        alertname: RetaindHoldShed
        exp_alerts:
          - exp_labels: {severity: critical, cluster_id: A, topic: orders}
            exp_annotations:
              summary: The hold on orders was shed to save a disk.
              description: Its readers lose what only the hold kept. `retaind history --topic orders` says who and what.
              runbook: docs/alerts.md#retaindholdshed
      - {eval_time: 26m, alertname: RetaindHoldReverted}
      - eval_time: 0m
        alertname: RetaindHoldReverted
        exp_alerts:
          - exp_labels: *orders
            exp_annotations:
              summary: Something reverts the hold on orders.
              description: '`retaind status --topic orders` has the values to put in the system that manages the topic.'
              runbook: docs/alerts.md#retaindholdreverted
      - {eval_time: 26m, alertname: RetaindNoCeiling}
      - eval_time: 10m
        alertname: RetaindNoCeiling
        exp_alerts:
          - exp_labels: *orders
            exp_annotations:
              summary: orders needs a hold, and its rule has no ceiling for the limit that bites.
              description: Add max_time or max_partition_bytes to the rule.
              runbook: docs/alerts.md#retaindnoceiling
      - {eval_time: 26m, alertname: RetaindReleaseBlocked}
      - eval_time: 10m
        alertname: RetaindReleaseBlocked
        exp_alerts:
          - exp_labels: *orders
            exp_annotations:
              summary: No reader is known to need the hold on orders, but it cannot be released.
              description: '`retaind status --topic orders` says what it waits for.'
              runbook: docs/alerts.md#retaindreleaseblocked
      - {eval_time: 26m, alertname: RetaindOutsideChange}
      - eval_time: 0m
        alertname: RetaindOutsideChange
        exp_alerts:
          - exp_labels: *orders
            exp_annotations:
              summary: Somebody changed the retention of orders, which is now frozen.
              description: retaind does not guard it until `retaind thaw orders`.
              runbook: docs/alerts.md#retaindoutsidechange

  - name: holds whose only agent has died, while another cluster has its writer
    interval: 1m
    input_series:
      - {series: 'retaind_agent_info{job="j", instance="a1", cluster_id="A", broker_id="1"}', values: 1x19 stale}
      - {series: 'retaind_holds{job="j", instance="a1"}', values: 2x19 stale}
      - {series: 'retaind_agent_writer{job="j", instance="a1"}', values: 1x19 stale}
      - {series: 'retaind_agent_info{job="j", instance="b1", cluster_id="B", broker_id="1"}', values: 1x90}
      - {series: 'retaind_holds{job="j", instance="b1"}', values: 1x90}
      - {series: 'retaind_agent_writer{job="j", instance="b1"}', values: 1x90}
    alert_rule_test:
      - {eval_time: 34m, alertname: RetaindHoldWithoutAgent}
      - eval_time: 90m
        alertname: RetaindHoldWithoutAgent
        exp_alerts: &orphaned
          - exp_labels: {severity: warning, cluster_id: A}
            exp_annotations:
              summary: No enforcing agent looks after the holds of cluster A.
              description: 'Held topics: 2. They keep the limits that were last sized to the disks, and nothing resizes, releases or sheds them.'
              runbook: docs/alerts.md#retaindholdwithoutagent

  - name: holds that an agent only observes, until it sees for sure that they are gone
    interval: 1m
    input_series:
      - *a1
      - {series: 'retaind_holds{job="j", instance="a1"}', values: 2x19 0x70}
      - {series: 'retaind_report_complete{job="j", instance="a1"}', values: 1x19 0x19 1x50}
      - {series: 'retaind_agent_writer{job="j", instance="a1"}', values: 0x90}
    alert_rule_test:
      - {eval_time: 39m, alertname: RetaindHoldWithoutAgent, exp_alerts: *orphaned}
      - {eval_time: 40m, alertname: RetaindHoldWithoutAgent}

  - name: freezes of over a day, but not one that has its own alert
    interval: 1m
    input_series:
      - *a1
      - *a2
      - {series: 'retaind_freeze_start_timestamp_seconds{job="j", instance="a1"}', values: -86100x30}
      - {series: 'retaind_freeze_start_timestamp_seconds{job="j", instance="a2"}', values: -86100x30}
      - {series: 'retaind_freeze_start_timestamp_seconds{job="j", instance="a1", topic="orders"}', values: -86100x30}
      - {series: 'retaind_freeze_start_timestamp_seconds{job="j", instance="a1", topic="edited"}', values: -86100x30}
      - {series: 'retaind_incident_critical{job="j", instance="a1", kind="outside_change", topic="edited"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 5m, alertname: RetaindFrozenTooLong}
      - eval_time: 6m
        alertname: RetaindFrozenTooLong
        exp_alerts:
          - exp_labels: {severity: warning, cluster_id: A}
            exp_annotations:
              summary: The whole cluster has been frozen for 1d 0h 1m 0s.
              description: retaind takes no holds there until `retaind thaw`.
              runbook: docs/alerts.md#retaindfrozentoolong
          - exp_labels: *orders
            exp_annotations:
              summary: orders has been frozen for 1d 0h 1m 0s.
              description: retaind takes no holds there until `retaind thaw orders`.
              runbook: docs/alerts.md#retaindfrozentoolong
