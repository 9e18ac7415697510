# Laid over compose.yaml, this adds one broker and two workers. `./configure --kafka` selects it.

x-with-kafka: &with-kafka
  image: minewater:kafka
  depends_on:
    kafka: {condition: service_started}

services:
  minewater:
    <<: *with-kafka
    build:
      args: {EXTRAS: "[kafka]"}
    command: [run, /site, --no-worker]
    networks: [default, kafka]

  worker:
    <<: *with-kafka
    pull_policy: never # the console's build makes it
    command: [worker, /site]
    deploy: {replicas: 2}
    restart: unless-stopped
    init: true
    user: ${SITE_OWNER:?run ./configure}
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging: {driver: local}
    healthcheck: {disable: true} # it has no port, and exits if it stalls
    env_file: [.env]
    volumes: ["./site:/site:ro", "./authority:/authority:ro"]
    networks: [kafka]

  # It has no passwords, so it has no published port, and a network of its own.
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging: {driver: local}
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    networks: [kafka]

networks:
  kafka: {internal: true}

volumes:
  kafka:
