apiVersion: v2
name: dedupconsumer
description: Removes duplicates and floods from a Kafka topic, exactly once
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
