# retaind's configuration. Copy it to /etc/retaind/retaind.yaml and check it with
# `retaind check-config`; the daemon reloads it when it changes.
# Apart from server_properties and rules, the values shown are the defaults.
# docs/configuration.md describes every key.

# The broker's own file gives its log dirs, its id and its listener.
server_properties: /etc/kafka/server.properties
# Name the log dirs only if retaind sees them under other paths, as in a container.
log_dirs: []

kafka:
  bootstrap: []          # default: this broker's advertised listener
  client_properties: ""  # TLS and SASL, in the file that Kafka's own tools take
  cluster_id: ""         # needed to change anything; `retaind check-config` shows the one on disk

# observe changes nothing. Read `retaind plan` before you switch to enforce.
mode: observe

interval: 30s     # time between looks at the disk and the cluster
warn_before: 24h  # a reader whose loss is nearer than this is at risk
act_before: 1h    # take a hold when a protected reader's margin falls below this

max_writes_per_hour: 1000  # cap on this agent's writes to topics' settings

state_dir: /var/lib/retaind  # the journal of changes and losses; never inside a log dir
listen: 127.0.0.1:9793       # /metrics, the JSON API and the health checks
web_config: ""               # TLS and basic auth for it, in Prometheus's format

disk:
  reserve: 15%    # or a size, such as 50GiB
  look_ahead: 1h  # act when growth would reach the reserve within this time

metrics:
  per_partition: false
  max_series: 20000

notify: []  # as in {webhook: "https://example.com/hook", format: json}; or slack

doctor:
  schedule: "17 * * * *"  # when to check retention settings, in UTC; or off
  silence: []  # as in {topics: ["logs-*"], checks: [retention.size-bites-first]}

ignore_groups: ["console-consumer-*"]

# MirrorMaker, Spark and others that commit to no group; see docs/readers.md.
readers: []  # as in {name: etl, spark_checkpoint: /mnt/checkpoints/etl}

# The first rule that matches a topic wins. In globs only * and ? are special.
rules:
  - topics: ["orders-*"]
    priority: 10                   # under disk pressure the lowest gives way first
    hold:                          # raise retention while these groups are behind
      groups: [billing, "audit-*"]
      max_time: 14d                # total age, not extra
      max_partition_bytes: 200GiB  # per partition, on every replica; less if the disks have no room
      give_up_after: 14d           # for a group that has lag and does not move; unset, never before the ceiling
    reclaim:                       # under disk pressure, delete what every reader has passed
      min_age: 6h
      delete_unread: false         # true: unread data too, rather than let the disk fill
    retention:                     # set the topics' baseline; leave it out to keep their own
      time: 72h
      topic_bytes: 300GiB          # one copy, divided over the partitions; or partition_bytes
      lowering_window: {cron: "0 2 * * *", for: 3h, timezone: UTC}
