# A trial stack, not for production: one broker, no passwords, ports on loopback.
#   docker compose -f deploy/compose/compose.yaml up --build
name: dedupconsumer

x-kafka-image: &kafka-image apache/kafka:4.4.0

services:
  kafka:
    image: *kafka-image
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_HEAP_OPTS: -Xmx512m

  # The tool waits for the broker, so this also tells when Kafka is up.
  create-topic:
    image: *kafka-image
    depends_on: [kafka]
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
      --create --if-not-exists --topic events --partitions 4 --config retention.ms=86400000

  traffic:
    image: *kafka-image
    depends_on: &topic-exists
      create-topic: {condition: service_completed_successfully}
    init: true
    volumes: ["./traffic:/traffic:ro"]
    command:
      - bash
      - -c
      - bash /traffic | /opt/kafka/bin/kafka-console-producer.sh --bootstrap-server kafka:19092 --topic events

  dedupconsumer:
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    depends_on: *topic-exists
    command: run -c /etc/dedupconsumer/dedup.yaml
    volumes: ["./dedup.yaml:/etc/dedupconsumer/dedup.yaml:ro"]
    ports: ["127.0.0.1:9464:9464"]
    mem_limit: 1g
    read_only: true
    cap_drop: [ALL]
    restart: on-failure

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yaml:/etc/prometheus/alerts.yaml:ro

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/dashboard.json
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ../grafana:/etc/dashboards:ro
