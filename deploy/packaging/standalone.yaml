# retaind-standalone.service. Apply a change with `systemctl reload retaind-standalone`.
# /usr/share/retaind/retaind.example.yaml shows every key.

# These two tell commands where the log is, as in `retaind status -c /etc/retaind/standalone.yaml`.
# The service itself takes DATA_DIR and KAFKA_LISTEN from its unit: change both places together.
log_dirs: [/var/lib/retaind-standalone/data]
kafka:
  bootstrap: ["127.0.0.1:9092"]

state_dir: /var/lib/retaind-standalone/state
listen: 127.0.0.1:9793

# Defaults for topics, such as log.retention.hours, in Kafka's own format.
# server_properties: /etc/retaind/standalone.properties

# observe changes nothing; enforce acts on the rules.
mode: observe
# rules:
#   - topics: [orders]
#     hold: {groups: [billing], max_time: 14d, max_partition_bytes: 200GiB}
