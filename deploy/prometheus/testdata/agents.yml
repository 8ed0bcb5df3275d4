# Unit tests for promtool. a1 and a2 are agents of cluster A, and b1 of cluster B. A sample a minute.
rule_files: [../retaind.rules.yml]
tests:
  - name: a healthy cluster raises nothing, nor does a restart
    interval: 1m
    input_series:
      - {series: 'up{job="j", instance="a1"}', values: 1x19 0 0 1x70}
      - {series: 'retaind_agent_info{job="j", instance="a1", cluster_id="A", broker_id="1"}', values: 1x19 stale _ _ 1x70}
      - {series: 'retaind_report_available{job="j", instance="a1"}', values: 1x19 stale _ 0 1x70}
      - {series: 'retaind_report_complete{job="j", instance="a1"}', values: 1x19 stale _ _ 1x70}
      - {series: 'retaind_agent_writer{job="j", instance="a1"}', values: 1x19 stale _ _ 1x70}
      - {series: 'retaind_holds{job="j", instance="a1"}', values: 1x19 stale _ _ 1x70}
      - {series: 'up{job="node", instance="a1"}', values: 0x90}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 90m}

  - name: an agent that is down keeps its cluster for hours, and the ledger's news of it is the same alert
    interval: 1m
    input_series:
      - &up1 {series: 'up{job="j", instance="a1"}', values: 1x200}
      - &info1 {series: 'retaind_agent_info{job="j", instance="a1", cluster_id="A", broker_id="1"}', values: 1x200}
      - &available1 {series: 'retaind_report_available{job="j", instance="a1"}', values: 1x200}
      - &complete1 {series: 'retaind_report_complete{job="j", instance="a1"}', values: 1x200}
      - &stale1 {series: 'retaind_agents{job="j", instance="a1", state="stale"}', values: 0x9 1x190}
      - {series: 'up{job="j", instance="a2"}', values: 1x9 0x190}
      - {series: 'retaind_agent_info{job="j", instance="a2", cluster_id="A", broker_id="2"}', values: 1x9 stale}
      - {series: 'retaind_report_available{job="j", instance="a2"}', values: 1x9 stale}
      - {series: 'retaind_report_complete{job="j", instance="a2"}', values: 1x9 stale}
    alert_rule_test:
      - {eval_time: 24m, alertname: RetaindAgentMissing}
      - eval_time: 200m
        alertname: RetaindAgentMissing
        exp_alerts:
          - exp_labels: &inA {severity: warning, cluster_id: A}
            exp_annotations: {summary: 'Agents missing in cluster A: 1.', description: Prometheus cannot scrape a2., runbook: docs/alerts.md#retaindagentmissing}
    promql_expr_test:
      - &onlyMissing
        expr: group by (alertname) (count_over_time(ALERTS{alertstate="firing"}[4h]))
        eval_time: 200m
        exp_samples: [{labels: '{alertname="RetaindAgentMissing"}', value: 1}]

  - name: a broker with no agent, and a target that has never answered
    interval: 1m
    input_series:
      - *up1
      - *info1
      - *available1
      - *complete1
      - {series: 'retaind_agents{job="j", instance="a1", state="none"}', values: 2x200}
      - {series: 'up{job="kafka/retaind", instance="new"}', values: 0x200}
    alert_rule_test:
      - eval_time: 15m
        alertname: RetaindAgentMissing
        exp_alerts:
          - exp_labels: *inA
            exp_annotations:
              summary: 'Agents missing in cluster A: 2.'
              description: '`retaind status` on another broker lists the brokers with no enforcing agent.'
              runbook: docs/alerts.md#retaindagentmissing
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 'Agents missing: 1.', description: Prometheus cannot scrape new., runbook: docs/alerts.md#retaindagentmissing}
    promql_expr_test: [*onlyMissing]

  - name: a broker that is down is one warning, though its agent cannot act and is stale in the ledger
    interval: 1m
    input_series:
      - *up1
      - *info1
      - *available1
      - *complete1
      - *stale1
      - &up2 {series: 'up{job="j", instance="a2"}', values: 1x200}
      - &info2 {series: 'retaind_agent_info{job="j", instance="a2", cluster_id="A", broker_id="2"}', values: 1x200}
      - &available2 {series: 'retaind_report_available{job="j", instance="a2"}', values: 1x200}
      - &blind2 {series: 'retaind_report_complete{job="j", instance="a2"}', values: 1x9 0x190}
      - {series: 'retaind_agent_can_act{job="j", instance="a2"}', values: 1x9 0x190}
      - {series: 'retaind_incident_open{job="j", instance="a2", kind="cannot_act"}', values: _x10 1x190}
    alert_rule_test:
      - {eval_time: 24m, alertname: RetaindBlind}
      - eval_time: 25m
        alertname: RetaindBlind
        exp_alerts:
          - exp_labels: *inA
            exp_annotations:
              summary: 'Agents that cannot see everything in cluster A: 1.'
              description: '`retaind status` says what is missing, on a2.'
              runbook: docs/alerts.md#retaindblind
    promql_expr_test:
      - expr: group by (alertname) (count_over_time(ALERTS{alertstate="firing"}[4h]))
        eval_time: 200m
        exp_samples: [{labels: '{alertname="RetaindBlind"}', value: 1}]

  - name: a cluster with one agent down and one blind is one page, beside a cluster that is well
    interval: 1m
    input_series:
      - {series: 'up{job="j", instance="a1"}', values: 1x9 0x50}
      - {series: 'retaind_agent_info{job="j", instance="a1", cluster_id="A", broker_id="1"}', values: 1x9 stale}
      - *up2
      - *info2
      - *available2
      - *blind2
      - &infoB {series: 'retaind_agent_info{job="j", instance="b1", cluster_id="B", broker_id="1"}', values: 1x200}
      - &completeB {series: 'retaind_report_complete{job="j", instance="b1"}', values: 1x200}
    alert_rule_test:
      - {eval_time: 19m, alertname: RetaindClusterUnwatched}
      - eval_time: 20m
        alertname: RetaindClusterUnwatched
        exp_alerts: &unwatched
          - exp_labels: {severity: critical, cluster_id: A}
            exp_annotations:
              summary: No agent has a full view of cluster A.
              description: &noView Every agent is down, blind or not scraped, so a loss may come with no alert.
              runbook: docs/alerts.md#retaindclusterunwatched
      - {eval_time: 40m, alertname: RetaindBlind}
      - {eval_time: 40m, alertname: RetaindAgentMissing}

  - name: a cluster whose targets leave service discovery
    interval: 1m
    input_series:
      - {series: 'up{job="j", instance="a1"}', values: 1x9 stale}
      - {series: 'retaind_agent_info{job="j", instance="a1", cluster_id="A", broker_id="1"}', values: 1x9 stale}
      - {series: 'retaind_report_complete{job="j", instance="a1"}', values: 1x9 stale}
      - *infoB
      - *completeB
    alert_rule_test:
      - {eval_time: 200m, alertname: RetaindClusterUnwatched, exp_alerts: *unwatched}

  - name: the rules are loaded and nothing is scraped
    interval: 1m
    alert_rule_test:
      - eval_time: 10m
        alertname: RetaindClusterUnwatched
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No agent has a full view of any cluster., description: *noView, runbook: docs/alerts.md#retaindclusterunwatched}

  - name: refused writes to many topics are one page, and a passing failure is none
    interval: 1m
    input_series:
      - *info1
      - *complete1
      - *info2
      - *infoB
      - {series: 'retaind_incident_open{job="j", instance="a1", kind="cannot_act", topic="orders"}', values: 1x30}
      - {series: 'retaind_incident_open{job="j", instance="a1", kind="cannot_act", topic="clicks"}', values: 1x30}
      - {series: 'retaind_incident_open{job="j", instance="a2", kind="cannot_act"}', values: 1x30}
      - {series: 'retaind_incident_open{job="j", instance="b1", kind="cannot_act"}', values: 1x2 stale}
    alert_rule_test:
      - {eval_time: 9m, alertname: RetaindCannotAct}
      - eval_time: 10m
        alertname: RetaindCannotAct
        exp_alerts:
          - exp_labels: {severity: critical, cluster_id: A}
            exp_annotations:
              summary: retaind cannot change retention in cluster A.
              description: Holds are not being taken. `retaind status` has the broker's reason.
              runbook: docs/alerts.md#retaindcannotact

  - name: a reader's source that is down is a warning, though no agent sees everything
    interval: 1m
    input_series:
      - {series: 'up{job="j", instance="a1"}', values: 1x30}
      - {series: 'retaind_agent_info{job="j", instance="a1", cluster_id="A", broker_id="1"}', values: 1x30}
      - {series: 'retaind_report_available{job="j", instance="a1"}', values: 1x30}
      - {series: 'retaind_report_complete{job="j", instance="a1"}', values: 0x30}
      - {series: 'retaind_report_lacks_only_sources{job="j", instance="a1"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 20m, alertname: RetaindClusterUnwatched}
      - eval_time: 20m
        alertname: RetaindBlind
        exp_alerts:
          - exp_labels: {severity: warning, cluster_id: A}
            exp_annotations:
              summary: 'Agents that cannot see everything in cluster A: 1.'
              description: '`retaind status` says what is missing, on a1.'
              runbook: docs/alerts.md#retaindblind
