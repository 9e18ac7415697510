# What the daemon cannot be relied on to say of itself. docs/deploying.md says what to do for each.
groups:
  - name: minewater
    rules:
      - alert: MinewaterDown
        expr: up{job="minewater"} == 0 or absent(up{job="minewater"})
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: minewater does not answer, so the mine is not being watched. Inspect by hand.

      # It may be back each time before MinewaterDown fires.
      - alert: MinewaterRestarting
        expr: changes(minewater_process_start_time_seconds[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: minewater has restarted {{ $value }} times in 30 minutes.

      - alert: MinewaterNotReady
        expr: minewater_ready == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: minewater cannot store or apply readings. Inspect by hand.

      - alert: MinewaterLagging
        expr: minewater_lag_seconds > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Readings wait {{ $value | humanizeDuration }}, and alarms are as late.

      - alert: MinewaterAlarmsUndelivered
        expr: minewater_outbox_age_seconds{sink!="influxdb"} > 120
        labels: {severity: critical}
        annotations:
          summary: Alarms are not reaching {{ $labels.sink }}. Pass them on by hand.

      # It gets out only if another receiver works, so the daemon and Grafana also watch for this.
      - alert: MinewaterAlertsFailing
        expr: sum by (integration) (increase(alertmanager_notifications_failed_total[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Alertmanager fails to send by {{ $labels.integration }}. Alerts may be lost.

      - alert: MinewaterCriticalUnacknowledged
        expr: minewater_alarm_unacknowledged{level="critical"} == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Nobody has acknowledged {{ $labels.rule }} at {{ $labels.station }}.

      # A feed that fails most of the time counts, though it comes back for a moment.
      - alert: MinewaterFeedDown
        expr: avg_over_time(minewater_feed_up[2m]) < 0.5
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: The feed {{ $labels.feed }} is failing.

      - alert: MinewaterPartitionUnattended
        expr: minewater_partition_attended == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No worker runs partition {{ $labels.partition }}.

      - alert: MinewaterInfluxDBBehind
        expr: minewater_outbox_age_seconds{sink="influxdb"} > 900
        labels: {severity: warning}
        annotations:
          summary: InfluxDB and its dashboards are {{ $value | humanizeDuration }} behind.

      - alert: MinewaterDiskFilling
        expr: >
          minewater_disk_free_bytes < 2^30
          or minewater_disk_free_bytes < 0.05 * minewater_disk_size_bytes
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The state folder's disk has {{ $value | humanize1024 }}B left.
