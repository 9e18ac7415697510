# The embedded stack. Run ./configure first: it writes the secrets to .env, and none has a default.

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # it rotates, so logs cannot fill the state's disk

x-confined: &confined
  <<: *service
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

# Alertmanager and Grafana call the webhook too, so they need the mine's proxy and authority.
x-way-out: &way-out
  ALERT_WEBHOOK_URL: ${ALERT_WEBHOOK_URL:?run ./configure}
  HTTP_PROXY: ${HTTP_PROXY:-}
  HTTPS_PROXY: ${HTTPS_PROXY:-}
  NO_PROXY: prometheus,influxdb,${NO_PROXY:-}
  SSL_CERT_DIR: /etc/ssl/certs:/authority

services:
  # It waits for no other service: alarms must not depend on dashboards.
  minewater:
    <<: *confined
    image: minewater:embedded
    build: {context: .., dockerfile: deploy/Dockerfile}
    init: true
    user: ${SITE_OWNER:?run ./configure}
    env_file: [.env] # all of it, so that the site file can name any secret put there
    environment: # these are named again so that none can be missing
      FEED_TOKEN: ${FEED_TOKEN:?run ./configure}
      VIEW_TOKEN: ${VIEW_TOKEN:?run ./configure}
      OPERATE_TOKEN: ${OPERATE_TOKEN:?run ./configure}
      INFLUX_WRITE_PASSWORD: ${INFLUX_WRITE_PASSWORD:?run ./configure}
    volumes: ["./site:/site", "./backups:/backups", "./authority:/authority:ro"]
    ports: ["127.0.0.1:8750:8750"]
    stop_grace_period: 1m

  influxdb:
    <<: *service
    image: influxdb:1.11.8
    environment:
      INFLUXDB_DB: minewater
      INFLUXDB_HTTP_AUTH_ENABLED: "true"
      INFLUXDB_HTTP_LOG_ENABLED: "false"
      INFLUXDB_REPORTING_DISABLED: "true"
      INFLUXDB_ADMIN_USER: admin
      INFLUXDB_ADMIN_PASSWORD: ${INFLUX_ADMIN_PASSWORD:?run ./configure}
      INFLUXDB_WRITE_USER: minewater
      INFLUXDB_WRITE_USER_PASSWORD: ${INFLUX_WRITE_PASSWORD:?run ./configure}
      INFLUXDB_READ_USER: grafana
      INFLUXDB_READ_USER_PASSWORD: ${INFLUX_READ_PASSWORD:?run ./configure}
    volumes: ["influxdb:/var/lib/influxdb"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    # Prometheus reads a token from a file, and never from the environment.
    entrypoint:
      - sh
      - -ec
      - |
        printenv VIEW_TOKEN >/tmp/view-token
        exec prometheus --config.file=/etc/prometheus/prometheus.yml \
          --storage.tsdb.path=/prometheus --storage.tsdb.retention.time=90d
    environment:
      VIEW_TOKEN: ${VIEW_TOKEN:?run ./configure}
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    <<: *confined
    image: prom/alertmanager:v0.34.1
    entrypoint: [sh, /etc/alertmanager/start]
    command: [--storage.path=/alertmanager, --cluster.listen-address=]
    environment: *way-out
    volumes:
      - ./alertmanager:/etc/alertmanager:ro
      - ./authority:/authority:ro
      - alertmanager:/alertmanager
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    <<: *confined
    image: grafana/grafana:13.2.3
    environment:
      <<: *way-out
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?run ./configure}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/alarms.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      # Or it unloads its data sources to update them, which a read-only image cannot do.
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      PROMETHEUS_URL: http://prometheus:9090
      INFLUX_URL: http://influxdb:8086
      INFLUX_READ_PASSWORD: ${INFLUX_READ_PASSWORD:?run ./configure}
    volumes:
      - ./authority:/authority:ro
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]

volumes:
  alertmanager:
  grafana:
  influxdb:
  prometheus:
