# Alerts for retaind. docs/alerts.md has a runbook for each.
#
# "critical" means that data is lost or about to be, or that nothing guards it. "warning" can wait for the morning,
# and "info" is a notice. An alert that has two severities has a rule for each, of which one fires at a time.
# Most alerts follow the agents' incidents, whose thresholds are in retaind's own config: warn_before and disk.
# A range of 5m carries an alert across an agent's restart, so a "for" beside it must be longer than that.
#
# "without (job, instance, pod" joins a cluster's agents and keeps every other label, your own among them. Add to
# those lists any other target label that differs from broker to broker, or there is an alert for each value.
groups:
  # One group, because its rules run in order and the alerts read what is recorded first.
  - name: retaind
    rules:
      # Which cluster and broker a target belongs to. It feeds on itself, and so lasts for as long as
      # Prometheus has the target: an agent that is down, starting or cut off cannot say.
      - record: instance:retaind_agent_last_seen:timestamp_seconds
        expr: |
          topk by (job, instance) (1,
            max without (version, mode) (
              timestamp(retaind_agent_info{cluster_id!=""})
              or
              last_over_time(instance:retaind_agent_last_seen:timestamp_seconds[1h]) and on (job, instance) up
            )
          )

      # Exactly one series for each target, known or not, so that a join neither fails nor drops an alert.
      - record: instance:retaind_agent:info
        expr: |
          group without () (instance:retaind_agent_last_seen:timestamp_seconds)
          or on (job, instance)
          topk by (job, instance) (1, group without () (retaind_report_available or up{job=~".*retaind.*"}))

      # 1 for an agent that answers and sees everything, else 0.
      - record: instance:retaind_agent:watching
        expr: |
          instance:retaind_agent:info and on (job, instance) retaind_report_complete == 1
          or instance:retaind_agent:info * 0

      - record: cluster:retaind_agents_watching:sum
        expr: sum by (cluster_id) (instance:retaind_agent:watching{cluster_id!=""})

      # A cluster is watched by an agent that sees all of it, even if a reader's source is down.
      - record: cluster:retaind_watched:info
        expr: |
          group by (cluster_id) (
            cluster:retaind_agents_watching:sum > 0
            or instance:retaind_agent:info and on (job, instance) retaind_report_lacks_only_sources == 1
          )

      # The labels of a cluster's targets, for the alerts about all of it. They stay when the last target has gone.
      - record: cluster:retaind_targets:info
        expr: |
          group without (job, instance, pod, broker_id) (instance:retaind_agent:info)
          or on (cluster_id)
          last_over_time(cluster:retaind_targets:info[1h]) and on (cluster_id) last_over_time(cluster:retaind_agents_watching:sum[1d])

      - record: cluster:retaind_topic:info
        expr: group without (job, instance, pod) (last_over_time(retaind_topic_info[5m]) * on (job, instance) group_left (cluster_id) instance:retaind_agent:info)

      # One series for each incident about a topic, however many agents report it: 1 if any finds it critical, else 0.
      - record: cluster:retaind_incident_critical:max
        expr: |
          max without (job, instance, pod, path) (
            retaind_incident_critical{topic!=""} * on (job, instance) group_left (cluster_id) instance:retaind_agent:info
          )

      - record: cluster:retaind_incident_open:max
        expr: group without () (cluster:retaind_incident_critical:max)

      - record: cluster:retaind_last_loss_timestamp_seconds:max
        expr: |
          max without (job, instance, pod, partition) (
            (
              retaind_reader_last_loss_timestamp_seconds * on (job, instance, topic, consumergroup, partition) group_right () retaind_reader_info
              or on (job, instance, topic, consumergroup) retaind_reader_last_loss_timestamp_seconds
            )
            * on (job, instance) group_left (cluster_id) instance:retaind_agent:info
          )

      # For each group at risk, its least time to loss; +Inf if that is unknown or beyond the cap on series.
      - record: cluster:retaind_at_risk_loss_in_seconds:min
        expr: |
          min without (kind) (
            cluster:retaind_incident_open:max{kind="at_risk"} * on (cluster_id, topic, consumergroup) group_left ()
            min by (cluster_id, topic, consumergroup) (retaind_reader_loss_in_seconds * on (job, instance) group_left (cluster_id) instance:retaind_agent:info)
            or cluster:retaind_incident_open:max{kind="at_risk"} * +Inf
          )

      # A consumer's restart gets five minutes to pass, unless the loss is under half an hour away.
      - record: cluster:retaind_coming_loss_in_seconds:min
        expr: |
          cluster:retaind_at_risk_loss_in_seconds:min < 30 * 60
          or
          cluster:retaind_at_risk_loss_in_seconds:min and on (cluster_id, topic, consumergroup) cluster:retaind_at_risk_loss_in_seconds:min offset 5m

      # The same goes for a rise to critical.
      - record: cluster:retaind_critical_loss_in_seconds:min
        expr: |
          (
            cluster:retaind_coming_loss_in_seconds:min < 30 * 60
            or
            cluster:retaind_coming_loss_in_seconds:min
            and on (cluster_id, topic, consumergroup) cluster:retaind_incident_critical:max{kind="at_risk"} offset 5m == 1
          )
          and on (cluster_id, topic, consumergroup) cluster:retaind_incident_critical:max{kind="at_risk"} == 1

      # A blind agent's 0 is no news.
      - record: cluster:retaind_holds:max
        expr: |
          max by (cluster_id) (
            (retaind_holds > 0 or retaind_holds and on (job, instance) instance:retaind_agent:watching == 1)
            * on (job, instance) group_left (cluster_id) instance:retaind_agent:info
          )

      # Only for holds past half of their life, so that a short hold or pin does not warn from the start.
      - record: cluster:retaind_hold_ends_in_seconds:min
        expr: |
          min without (job, instance, pod) (
            (
              last_over_time(retaind_hold_protected_until_timestamp_seconds[5m]) - time()
                < time() - last_over_time(retaind_hold_start_timestamp_seconds[5m])
            )
            * on (job, instance) group_left (cluster_id) instance:retaind_agent:info
          )

      - record: cluster:retaind_frozen_for_seconds:max
        expr: |
          max without (job, instance, pod) (
            (time() - last_over_time(retaind_freeze_start_timestamp_seconds[5m]))
            * on (job, instance) group_left (cluster_id) instance:retaind_agent:info
          )

      # Disks that are known only from their broker's word, by each agent that has it. One whose own agent reports is left to that.
      - record: instance:retaind_disk_stood_in_for:info
        expr: |
          last_over_time(retaind_disk_described[5m]) * on (job, instance) group_left (cluster_id) instance:retaind_agent:info
          unless on (cluster_id, broker)
          label_replace(
            instance:retaind_agent:info and on (job, instance)
            (last_over_time(retaind_disk_readable[5m]) == 1 unless on (job, instance, path, broker) last_over_time(retaind_disk_described[5m])),
            "broker", "$1", "broker_id", "(.*)"
          )

      - record: cluster:retaind_described_disk_filling:info
        expr: |
          group without (job, instance, pod) (
            instance:retaind_disk_stood_in_for:info
            and on (job, instance, path, broker) last_over_time(retaind_incident_open{kind="disk_filling"}[5m])
          )

      # Readers

      # The incident stays open for an hour, so no scrape misses it. The second half is for a longer gap:
      # a loss of the last day that Prometheus had not heard of an hour ago, and whose incident it never saw.
      - alert: RetaindDataLost
        expr: |
          max without (kind) (max_over_time(cluster:retaind_incident_critical:max{kind="loss"}[5m])) == 1
          or
          max_over_time(cluster:retaind_last_loss_timestamp_seconds:max[5m]) > time() - 24 * 3600
          unless on (cluster_id, topic, consumergroup)
          max by (cluster_id, topic, consumergroup) (max_over_time(cluster:retaind_last_loss_timestamp_seconds:max[5m]))
            <= max by (cluster_id, topic, consumergroup) (max_over_time(cluster:retaind_last_loss_timestamp_seconds:max[1d] offset 1h))
          unless on (cluster_id, topic, consumergroup) last_over_time(cluster:retaind_incident_open:max{kind="loss"}[65m])
        labels: {severity: critical}
        annotations: &dataLost
          summary: 'Group {{ printf "%q" $labels.consumergroup }} has lost data in {{ $labels.topic }}.'
          description: 'Records were deleted before it had read them. `retaind history --topic {{ $labels.topic }}` has the offsets.'
          runbook: docs/alerts.md#retainddatalost

      - alert: RetaindDataLost
        expr: max without (kind) (max_over_time(cluster:retaind_incident_critical:max{kind="loss"}[5m])) == 0
        labels: {severity: warning}
        annotations: *dataLost

      - alert: RetaindLossComing
        expr: |
          last_over_time(cluster:retaind_critical_loss_in_seconds:min[5m])
          unless on (cluster_id, topic, consumergroup) last_over_time(cluster:retaind_incident_critical:max{kind="loss"}[5m]) == 1
        labels: {severity: critical}
        annotations: &lossComing
          summary: 'Group {{ printf "%q" $labels.consumergroup }} loses data in {{ $labels.topic }} {{ if lt $value 1e9 }}in {{ humanizeDuration $value }}{{ else }}soon{{ end }}.'
          description: 'At its present pace retention overtakes it. `retaind status --topic {{ $labels.topic }}` says what would help.'
          runbook: docs/alerts.md#retaindlosscoming

      - alert: RetaindLossComing
        expr: |
          last_over_time(cluster:retaind_coming_loss_in_seconds:min[5m])
          unless on (cluster_id, topic, consumergroup) last_over_time(cluster:retaind_critical_loss_in_seconds:min[5m])
          unless on (cluster_id, topic, consumergroup) last_over_time(cluster:retaind_incident_open:max{kind="loss"}[5m])
        labels: {severity: warning}
        annotations: *lossComing

      - alert: RetaindOffsetsSkipped
        expr: max without (kind) (last_over_time(cluster:retaind_incident_open:max{kind="skip"}[5m]))
        labels: {severity: warning}
        annotations:
          summary: 'Group {{ printf "%q" $labels.consumergroup }} may have skipped records in {{ $labels.topic }}.'
          description: 'Its commit jumped over them. `retaind status --topic {{ $labels.topic }}` has the command that rewinds it.'
          runbook: docs/alerts.md#retaindoffsetsskipped

      - alert: RetaindOffsetsExpiring
        expr: max without (kind) (max_over_time(cluster:retaind_incident_critical:max{kind="commit_expiring"}[5m])) == 1
        labels: {severity: critical}
        annotations:
          summary: 'Kafka has forgotten where group {{ printf "%q" $labels.consumergroup }} is in {{ $labels.topic }}.'
          description: 'It has unread data, and would restart at auto.offset.reset. `retaind status --topic {{ $labels.topic }}` has the command that puts it back.'
          runbook: docs/alerts.md#retaindoffsetsexpiring

      - alert: RetaindOffsetsExpiring
        expr: max without (kind) (max_over_time(cluster:retaind_incident_critical:max{kind="commit_expiring"}[5m])) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Kafka is about to forget where group {{ printf "%q" $labels.consumergroup }} is in {{ $labels.topic }}.'
          description: It has unread data and no members. Start it, or commit its offsets again.
          runbook: docs/alerts.md#retaindoffsetsexpiring

      - alert: RetaindDeadlineAtRisk
        expr: max without (kind) (max_over_time(cluster:retaind_incident_critical:max{kind="delete_by"}[5m])) == 1
        labels: {severity: critical}
        annotations:
          summary: 'A record of {{ $labels.topic }} is due by delete_by, and is still there.'
          description: '`retaind status --topic {{ $labels.topic }}` says why retaind cannot delete it in time.'
          runbook: docs/alerts.md#retainddeadlineatrisk

      - alert: RetaindDeadlineAtRisk
        expr: max without (kind) (max_over_time(cluster:retaind_incident_critical:max{kind="delete_by"}[5m])) == 0
        labels: {severity: warning}
        annotations:
          summary: 'A record of {{ $labels.topic }} may outlive delete_by.'
          description: '`retaind status --topic {{ $labels.topic }}` says why retaind cannot delete it in time.'
          runbook: docs/alerts.md#retainddeadlineatrisk

      # Disks

      # No "for": holds are shed soon after this incident opens.
      - alert: RetaindDiskFilling
        expr: |
          max without (job, kind) (
            last_over_time(retaind_incident_open{kind="disk_filling"}[5m])
            * on (job, instance) group_left (cluster_id, broker_id) instance:retaind_agent:info
            unless on (job, instance, path, broker) last_over_time(retaind_disk_described[5m])
          )
          or cluster:retaind_described_disk_filling:info
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.path }} on {{ or $labels.instance (print "broker " $labels.broker) }} is about to fill.'
          description: Nothing harmless is left to free, and a full log dir stops the broker. `retaind status` there says what goes next.
          runbook: docs/alerts.md#retainddiskfilling

      - alert: RetaindDiskLow
        expr: |
          group without (job) (
            (last_over_time(retaind_disk_in_reserve[5m]) == 1 or last_over_time(retaind_disk_full_in_seconds[5m]) < 24 * 3600)
            * on (job, instance) group_left (cluster_id, broker_id) instance:retaind_agent:info
            unless on (job, instance, path, broker) last_over_time(retaind_incident_open{kind="disk_filling"}[5m])
            unless on (job, instance, path, broker) last_over_time(retaind_disk_described[5m])
          )
          or
          group without (job, instance, pod) (
            instance:retaind_disk_stood_in_for:info and on (job, instance, path, broker)
            (last_over_time(retaind_disk_in_reserve[5m]) == 1 or last_over_time(retaind_disk_full_in_seconds[5m]) < 24 * 3600)
            unless on (cluster_id, path, broker) cluster:retaind_described_disk_filling:info
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.path }} on {{ or $labels.instance (print "broker " $labels.broker) }} is in its reserve, or fills within a day.'
          description: '`retaind disk` there shows what uses the space.'
          runbook: docs/alerts.md#retainddisklow

      - alert: RetaindRetentionStuck
        expr: |
          sum without (job, instance, pod, path) (
            last_over_time(retaind_disk_stuck_bytes[5m]) * on (job, instance) group_left (cluster_id) instance:retaind_agent:info
          ) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ humanize1024 $value }}B should have been deleted and is still there ({{ $labels.cause }}).'
          description: '`retaind disk` names the topics.'
          runbook: docs/alerts.md#retaindretentionstuck

      # Holds

      - alert: RetaindHoldTaken
        expr: |
          group without (job, instance, pod) (
            (last_over_time(retaind_hold_info[5m]) and on (job, instance, topic) last_over_time(retaind_hold_state{state=~"held|tight"}[5m]))
            * on (job, instance) group_left (cluster_id) instance:retaind_agent:info
          )
        labels: {severity: info}
        annotations:
          summary: 'retaind keeps the data of {{ $labels.topic }} for longer{{ with $labels.consumergroup }}, for group {{ printf "%q" . }}{{ end }}.'
          description: '`retaind status --topic {{ $labels.topic }}` says why, and until when the hold protects.'
          runbook: docs/alerts.md#retaindholdtaken

      - alert: RetaindHoldEnding
        expr: |
          (
            min by (cluster_id, topic) (cluster:retaind_hold_ends_in_seconds:min) * on (cluster_id, topic) group_right () cluster:retaind_topic:info
            or on (cluster_id, topic) cluster:retaind_hold_ends_in_seconds:min
          ) < 48 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'The hold on {{ $labels.topic }} {{ if gt $value 0.0 }}stops protecting in {{ humanizeDuration $value }}{{ else }}no longer protects{{ end }}.'
          description: '`retaind status --topic {{ $labels.topic }}` says what limits it: a ceiling, give_up_after, a pin or a disk.'
          runbook: docs/alerts.md#retaindholdending

      - alert: RetaindHoldGivingUp
        expr: max without (kind) (last_over_time(cluster:retaind_incident_open:max{kind="give_up"}[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'retaind is giving up on group {{ printf "%q" $labels.consumergroup }} in {{ $labels.topic }}.'
          description: It makes no progress, and stops being protected. Start it, or raise give_up_after.
          runbook: docs/alerts.md#retaindholdgivingup

      - alert: RetaindHoldShed
        expr: max without (kind) (last_over_time(cluster:retaind_incident_open:max{kind="shed"}[5m]))
        labels: {severity: critical}
        annotations:
          summary: 'The hold on {{ $labels.topic }} was shed to save a disk.'
          description: 'Its readers lose what only the hold kept. `retaind history --topic {{ $labels.topic }}` says who and what.'
          runbook: docs/alerts.md#retaindholdshed

      - alert: RetaindHoldReverted
        expr: max without (kind) (last_over_time(cluster:retaind_incident_open:max{kind="reverted"}[5m]))
        labels: {severity: warning}
        annotations:
          summary: 'Something reverts the hold on {{ $labels.topic }}.'
          description: '`retaind status --topic {{ $labels.topic }}` has the values to put in the system that manages the topic.'
          runbook: docs/alerts.md#retaindholdreverted

      - alert: RetaindHoldWithoutAgent
        expr: |
          (
            last_over_time(cluster:retaind_holds:max[1d]) > 0
            unless on (cluster_id)
            (retaind_agent_writer == 1) * on (job, instance) group_left (cluster_id) instance:retaind_agent:info
          )
          * on (cluster_id) group_right () cluster:retaind_targets:info
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'No enforcing agent looks after the holds of cluster {{ $labels.cluster_id }}.'
          description: 'Held topics: {{ $value }}. They keep the limits that were last sized to the disks, and nothing resizes, releases or sheds them.'
          runbook: docs/alerts.md#retaindholdwithoutagent

      - alert: RetaindNoCeiling
        expr: max without (kind) (last_over_time(cluster:retaind_incident_open:max{kind="no_ceiling"}[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.topic }} needs a hold, and its rule has no ceiling for the limit that bites.'
          description: Add max_time or max_partition_bytes to the rule.
          runbook: docs/alerts.md#retaindnoceiling

      - alert: RetaindReleaseBlocked
        expr: max without (kind) (last_over_time(cluster:retaind_incident_open:max{kind="release_blocked", topic!="_retaind"}[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'No reader is known to need the hold on {{ $labels.topic }}, but it cannot be released.'
          description: '`retaind status --topic {{ $labels.topic }}` says what it waits for.'
          runbook: docs/alerts.md#retaindreleaseblocked

      - alert: RetaindOutsideChange
        expr: max without (kind) (last_over_time(cluster:retaind_incident_open:max{kind="outside_change"}[5m]))
        labels: {severity: warning}
        annotations:
          summary: 'Somebody changed the retention of {{ $labels.topic }}, which is now frozen.'
          description: 'retaind does not guard it until `retaind thaw {{ $labels.topic }}`.'
          runbook: docs/alerts.md#retaindoutsidechange

      - alert: RetaindFrozenTooLong
        expr: |
          (
            max by (cluster_id, topic) (cluster:retaind_frozen_for_seconds:max) * on (cluster_id, topic) group_right () cluster:retaind_topic:info
            or on (cluster_id, topic) cluster:retaind_frozen_for_seconds:max
          ) > 24 * 3600
          unless on (cluster_id, topic) last_over_time(cluster:retaind_incident_open:max{kind="outside_change"}[5m])
        labels: {severity: warning}
        annotations:
          summary: '{{ or $labels.topic "The whole cluster" }} has been frozen for {{ humanizeDuration $value }}.'
          description: 'retaind takes no holds there until `retaind thaw{{ with $labels.topic }} {{ . }}{{ end }}`.'
          runbook: docs/alerts.md#retaindfrozentoolong

      # Agents

      # The range catches a cluster whose targets have all left service discovery.
      - alert: RetaindClusterUnwatched
        expr: |
          cluster:retaind_targets:info{cluster_id!=""} unless on (cluster_id) cluster:retaind_watched:info
          or absent_over_time(cluster:retaind_agents_watching:sum[1d])
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: 'No agent has a full view of {{ with $labels.cluster_id }}cluster {{ . }}{{ else }}any cluster{{ end }}.'
          description: Every agent is down, blind or not scraped, so a loss may come with no alert.
          runbook: docs/alerts.md#retaindclusterunwatched

      # An agent whose broker is down cannot act either, but that is one incident with its blindness.
      - alert: RetaindCannotAct
        expr: |
          group without (job, instance, pod, kind, topic, consumergroup, path) (
            last_over_time(retaind_incident_open{kind="cannot_act"}[5m])
            * on (job, instance) group_left (cluster_id) instance:retaind_agent:info
            unless on (job, instance) (last_over_time(retaind_report_complete[5m]) == 0 and on (job, instance) last_over_time(retaind_agent_can_act[5m]) == 0)
          )
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: 'retaind cannot change retention in cluster {{ $labels.cluster_id }}.'
          description: Holds are not being taken. `retaind status` has the broker's reason.
          runbook: docs/alerts.md#retaindcannotact

      - alert: RetaindBlind
        expr: |
          count without (job, instance, pod, broker_id) (instance:retaind_agent:watching == 0 and on (job, instance) last_over_time(retaind_report_available[5m]))
          unless on (cluster_id) (cluster:retaind_agents_watching:sum unless on (cluster_id) cluster:retaind_watched:info)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Agents that cannot see everything{{ with $labels.cluster_id }} in cluster {{ . }}{{ end }}: {{ $value }}.'
          description: >-
            `retaind status` says what is missing, on
            {{- range printf "instance:retaind_agent:watching{cluster_id=%q} == 0 and on (job, instance) up == 1" $labels.cluster_id | query | sortByLabel "instance" }} {{ .Labels.instance }}{{ end }}.
          runbook: docs/alerts.md#retaindblind

      - alert: RetaindLedgerUnreadable
        expr: max without (kind) (last_over_time(cluster:retaind_incident_open:max{kind="release_blocked", topic="_retaind"}[5m]))
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'retaind does not understand a record in the ledger of cluster {{ $labels.cluster_id }}.'
          description: Nothing is released or reclaimed. `retaind status` names the key and offset.
          runbook: docs/alerts.md#retaindledgerunreadable

      - alert: RetaindLedgerFragile
        expr: max without (kind) (last_over_time(cluster:retaind_incident_open:max{kind="ledger_fragile"}[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The ledger of cluster {{ $labels.cluster_id }} has too few replicas.'
          description: No hold can be taken while it is down. `retaind status` has the reassignment to run.
          runbook: docs/alerts.md#retaindledgerfragile

      # Prometheus knows the agents that it cannot scrape, and the ledger the brokers that it has no target for.
      # A blind agent may be the one that the ledger misses, and has its own alert.
      - alert: RetaindAgentMissing
        expr: |
          (
            count without (job, instance, pod, broker_id) (instance:retaind_agent:info and on (job, instance) up == 0)
            or on (cluster_id)
            (
              max by (cluster_id) (
                sum by (job, instance) (retaind_agents{state=~"stale|stopped|none"})
                * on (job, instance) group_left (cluster_id) instance:retaind_agent:watching
              ) - count by (cluster_id) (instance:retaind_agent:watching) + on (cluster_id) cluster:retaind_agents_watching:sum > 0
            )
            * on (cluster_id) group_right () cluster:retaind_targets:info
          )
          unless on (cluster_id) cluster:retaind_agents_watching:sum == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Agents missing{{ with $labels.cluster_id }} in cluster {{ . }}{{ end }}: {{ $value }}.'
          description: >-
            {{ with printf "instance:retaind_agent:info{cluster_id=%q} and on (job, instance) up == 0" $labels.cluster_id | query -}}
            Prometheus cannot scrape{{ range sortByLabel "instance" . }} {{ .Labels.instance }}{{ end }}.
            {{- else }}`retaind status` on another broker lists the brokers with no enforcing agent.{{ end }}
          runbook: docs/alerts.md#retaindagentmissing

      - alert: RetaindRulesDiffer
        expr: max without (job, instance, pod) (last_over_time(retaind_agent_rules_differ[5m]) * on (job, instance) group_left (cluster_id) instance:retaind_agent:info) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'The agents of cluster {{ $labels.cluster_id }} run different rules.'
          description: Nothing is released or reclaimed until they agree. `retaind status` shows which differ.
          runbook: docs/alerts.md#retaindrulesdiffer

      - alert: RetaindConfigReloadFailed
        expr: count without (job, instance, pod) ((retaind_config_last_reload_successful == 0) * on (job, instance) group_left (cluster_id) instance:retaind_agent:info)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Agents that refused a new config in cluster {{ $labels.cluster_id }}: {{ $value }}.'
          description: They run on the old one, and may not survive a restart. `retaind check-config` names the fault.
          runbook: docs/alerts.md#retaindconfigreloadfailed

      - alert: RetaindStrimziFailing
        expr: |
          group without (job, instance, pod, kind) (
            last_over_time(retaind_incident_open{kind="strimzi_failing"}[5m]) * on (job, instance) group_left (cluster_id) instance:retaind_agent:info
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'KafkaTopics of cluster {{ $labels.cluster_id }} cannot be paused or resumed.'
          description: The topic operator may undo a hold, or stay paused after one. `retaind status` has the API server's reason.
          runbook: docs/alerts.md#retaindstrimzifailing

      - alert: RetaindJournalUnwritable
        expr: count without (job, instance, pod) ((retaind_agent_journal_writable == 0) * on (job, instance) group_left (cluster_id) instance:retaind_agent:info)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Agents that cannot write state_dir in cluster {{ $labels.cluster_id }}: {{ $value }}.'
          description: A restart would forget the losses that they have seen.
          runbook: docs/alerts.md#retaindjournalunwritable

      - alert: RetaindWebhookFailing
        expr: |
          group without (job, instance, pod) (
            (retaind_webhook_failing == 1 or increase(retaind_webhook_dropped_messages_total[1h]) > 0)
            * on (job, instance) group_left (cluster_id) instance:retaind_agent:info
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Incidents of cluster {{ $labels.cluster_id }} do not reach the webhook notify[{{ $labels.webhook }}].'
          description: Deliveries fail, or messages were given up within the last hour. The agent's log has the reason.
          runbook: docs/alerts.md#retaindwebhookfailing

      # After a restart the findings are absent until doctor's next run. A topic counts only if the last run named it.
      - alert: RetaindDoctorWarns
        expr: |
          max without (job, instance, pod, severity) (
            (
              last_over_time(retaind_doctor_topic_finding_timestamp_seconds[2h])
              == on (job, instance) group_left () last_over_time(retaind_doctor_last_run_timestamp_seconds[2h])
              or on (job, instance, check, severity) last_over_time(retaind_doctor_findings{severity!="info"}[2h])
            )
            * on (job, instance) group_left (cluster_id) instance:retaind_agent:info
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "Doctor's check {{ $labels.check }} warns about {{ with $labels.topic }}topic {{ . }} in {{ end }}cluster {{ $labels.cluster_id }}."
          description: '`retaind doctor --only {{ $labels.check }}` has the finding and the fix.'
          runbook: docs/alerts.md#retainddoctorwarns
