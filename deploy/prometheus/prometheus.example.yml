# Merge these into your prometheus.yml. Agents of several Kafka clusters can share the job:
# the rules and the dashboard take the cluster from the agents themselves.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - retaind.rules.yml

scrape_configs:
  # With "retaind" in the job's name, an agent that has never answered is missed too.
  - job_name: retaind
    # Where a rule in retaind's config and a target have the same label, such as team, the rule's wins.
    honor_labels: true
    # An agent listens on loopback until its config has, for example, listen: ":9793".
    static_configs:
      - targets: ["broker1:9793", "broker2:9793", "broker3:9793"]
    # For agents with a web_config:
    # scheme: https
    # tls_config: {ca_file: /etc/prometheus/retaind-ca.pem}
    # basic_auth: {username: prometheus, password_file: /etc/prometheus/retaind-password}
