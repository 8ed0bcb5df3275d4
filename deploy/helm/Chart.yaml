apiVersion: v2
name: retaind
description: One retaind agent that guards the retention of a whole Kafka cluster, through its API
version: 0.1.0
kubeVersion: ">=1.25.0-0"
