# One machine: Kafka on localhost:9092, Redis on localhost:6379, a worker, and the page on localhost:8000.
# See docs/operations.md.
name: restock

x-restock: &restock
  build: .
  restart: unless-stopped
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}
  # Settings and tokens, as RESTOCK_… lines.
  env_file: [{path: .env, required: false}]

x-servers: &servers
  RESTOCK_BROKER: kafka:19092
  RESTOCK_REDIS: redis://redis:6379

services:
  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # With the defaults of three, a single broker commits no transaction.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 60s

  redis:
    image: redis:7.4
    restart: unless-stopped
    # Nothing is saved: the workers refill it, and a saved copy would bring back old points.
    command: [redis-server, --save, "", --appendonly, "no"]
    ports:
      - 127.0.0.1:6379:6379
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      timeout: 3s

  worker:
    <<: *restock
    stop_grace_period: 30s
    environment:
      <<: *servers
      RESTOCK_METRICS_HOST: 0.0.0.0
      RESTOCK_METRICS_PORT: 9464
    ports:
      - 127.0.0.1:9464-9471:9464
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/ready', timeout=4)"]
      interval: 10s
      timeout: 5s
      start_period: 120s

  # Inside a container it must listen on every address, so it needs a token. Unless .env gives one, it makes its own:
  # docker compose exec serve cat tokens/write
  serve:
    <<: *restock
    command: [serve]
    environment:
      <<: *servers
      RESTOCK_HOST: 0.0.0.0
      RESTOCK_PORT: 8000
      RESTOCK_TOKEN_FILE: tokens/write
    volumes:
      - tokens:/home/restock/tokens
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health', timeout=4)"]
      interval: 10s
      timeout: 5s
      start_period: 30s

volumes:
  kafka:
  tokens:
