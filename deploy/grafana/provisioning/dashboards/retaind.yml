# Goes in /etc/grafana/provisioning/dashboards/. Put retaind.json in the folder named below.
apiVersion: 1
providers:
  - name: retaind
    type: file
    folder: Kafka
    options:
      path: /var/lib/grafana/dashboards/retaind
