# One Kafka broker and one worker, for trying things out:
#
#   docker compose up --build --detach --wait
#   docker compose run --rm -T worker send - --topic events < your-events.csv
#   docker compose exec kafka /opt/kafka/bin/kafka-console-consumer.sh --topic predictions \
#       --bootstrap-server kafka:29092 --from-beginning --isolation-level read_committed
#
# From the host, Kafka is at 127.0.0.1:9092 and the metrics at http://127.0.0.1:9464/metrics.
services:
  kafka:
    # Not 4.4.0: alone, it can leave a transaction open for ever after a crash (docs/chaos.md).
    image: &kafka apache/kafka:4.2.2
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:29092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:29092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      # Transactions need these lowered on a single broker.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka-data:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:29092", --list]
      interval: 10s
      timeout: 15s
      retries: 12

  # The input topic is yours to create; the worker makes the others.
  create-input-topic:
    image: *kafka
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:29092
      --create --if-not-exists --topic events
    depends_on:
      kafka: {condition: service_healthy}

  worker:
    build: .
    command: [run]
    environment:
      STREAM_NB_BOOTSTRAP_SERVERS: kafka:29092
      STREAM_NB_NAME: classifier
      STREAM_NB_INPUT: events
      STREAM_NB_OUTPUT: predictions
    ports: ["127.0.0.1:9464:9464"]
    read_only: true
    tmpfs: [/tmp] # with late labels, set index_dir to a volume instead
    restart: unless-stopped
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
      interval: 10s
      timeout: 5s
      retries: 12
    depends_on:
      create-input-topic: {condition: service_completed_successfully}

volumes:
  kafka-data: {}
