# The dashboard, and the checks against a real Prometheus.
