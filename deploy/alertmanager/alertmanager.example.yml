# Routes retaind's alerts by team. A topic gets its team from its rule in retaind's config:
#
#   rules:
#     - topics: ["orders-*"]
#       labels: {team: payments}
#
# Only a critical alert pages. Warnings and notices go to a chat. What names no team that is
# known here, such as a disk or an agent, goes to those who run Kafka.
#
# Prometheus finds Alertmanager by this, in prometheus.yml:
#
#   alerting:
#     alertmanagers: [{static_configs: [{targets: ["alertmanager:9093"]}]}]
route:
  receiver: platform-chat
  # A stalled group is one notification, however many topics it reads.
  group_by: [alertname, cluster_id, consumergroup]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 24h
  routes:
    - matchers: ['team="payments"']
      receiver: payments-chat
      routes:
        - {matchers: ['severity="critical"'], receiver: payments-pager, repeat_interval: 4h}

    - matchers: ['team="analytics"']
      receiver: analytics-chat
      routes:
        - {matchers: ['severity="critical"'], receiver: analytics-pager, repeat_interval: 4h}

    - {matchers: ['severity="critical"'], receiver: platform-pager, repeat_interval: 4h}

# Put your own pagerduty_configs, slack_configs or addresses here.
receivers:
  - {name: payments-pager, webhook_configs: [{url: "https://alerts.example.com/payments-pager"}]}
  - {name: payments-chat, webhook_configs: [{url: "https://alerts.example.com/payments-chat"}]}
  - {name: analytics-pager, webhook_configs: [{url: "https://alerts.example.com/analytics-pager"}]}
  - {name: analytics-chat, webhook_configs: [{url: "https://alerts.example.com/analytics-chat"}]}
  - {name: platform-pager, webhook_configs: [{url: "https://alerts.example.com/platform-pager"}]}
  - {name: platform-chat, webhook_configs: [{url: "https://alerts.example.com/platform-chat"}]}
