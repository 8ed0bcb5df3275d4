# retaind's configuration. Copy it to /etc/retaind/retaind.yaml and check it with
# `retaind check-config`. Apart from server_properties and rules, the values
# shown are the defaults. docs/configuration.md describes every key.

# The broker's own file gives its log dirs, its id and its listener.
server_properties: /etc/kafka/server.properties
# Name the log dirs only if retaind sees them under other paths, as in a container.
log_dirs: []

kafka:
  bootstrap: []   # default: this broker's advertised plaintext listener
  cluster_id: ""  # needed to enforce; `retaind check-config` shows the one on disk

# observe changes nothing. Read `retaind plan` before you switch to enforce.
mode: observe

interval: 30s     # time between looks at the disk and the cluster
warn_before: 24h  # a reader whose loss is nearer than this is at risk
act_before: 1h    # take a hold when a protected reader's margin falls below this

state_dir: /var/lib/retaind  # the journal of changes and losses; never inside a log dir
listen: 127.0.0.1:9793       # /metrics, the JSON API and the health checks

disk:
  reserve: 15%  # or a size, such as 50GiB

metrics:
  per_partition: false
  max_series: 20000

ignore_groups: ["console-consumer-*"]

# The first rule that matches a topic wins. In globs only * and ? are special.
rules:
  - topics: ["orders-*"]
    hold:
      groups: [billing, "audit-*"]
      max_time: 14d                # total age, not extra
      max_partition_bytes: 200GiB  # per partition, on every replica
      give_up_after: 7d            # for a group that has lag and does not move
