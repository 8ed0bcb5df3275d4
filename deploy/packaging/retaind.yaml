# retaind beside a Kafka broker. `retaind init` writes this file for this host.
# Check it with `retaind check-config`, and apply it with `systemctl reload retaind`.
# /usr/share/retaind/retaind.example.yaml shows every key.

# The broker's own file gives its log dirs, its id and its listener.
server_properties: /etc/kafka/server.properties

# observe changes nothing. Read `retaind plan` before you switch to enforce.
mode: observe
