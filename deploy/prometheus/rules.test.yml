# promtool test rules rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 10s

tests:
  - name: a quick restart is borne, and a stop is not
    interval: 10s
    input_series:
      - {series: 'up{job="minewater"}', values: 1 0 0 1 0 0 0 1}
      - {series: 'up{job="alertmanager"}', values: 0x7}
    alert_rule_test:
      - {eval_time: 20s, alertname: MinewaterDown}
      - eval_time: 60s
        alertname: MinewaterDown
        exp_alerts: &down
          - exp_labels: {job: minewater, severity: critical}
            exp_annotations:
              summary: minewater does not answer, so the mine is not being watched. Inspect by hand.
      - {eval_time: 70s, alertname: MinewaterDown}

  - name: a daemon that is not even scraped is down
    interval: 10s
    alert_rule_test:
      - {eval_time: 20s, alertname: MinewaterDown, exp_alerts: *down}

  - name: a crash loop
    interval: 1m
    input_series:
      - {series: minewater_process_start_time_seconds, values: 0 60 120 180x40}
    alert_rule_test:
      - {eval_time: 2m, alertname: MinewaterRestarting}
      - eval_time: 3m
        alertname: MinewaterRestarting
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: minewater has restarted 3 times in 30 minutes.}
      - {eval_time: 40m, alertname: MinewaterRestarting}

  - name: readings are refused, or late, or have no worker
    interval: 1m
    input_series:
      - {series: minewater_ready, values: 1 1 0 0}
      - {series: minewater_lag_seconds, values: 90 0 90 150}
      - {series: 'minewater_partition_attended{partition="0"}', values: 1 1 1 1}
      - {series: 'minewater_partition_attended{partition="1"}', values: 0 1 0 0}
    alert_rule_test:
      - {eval_time: 2m, alertname: MinewaterNotReady}
      - {eval_time: 50s, alertname: MinewaterLagging}
      - {eval_time: 50s, alertname: MinewaterPartitionUnattended}
      - eval_time: 3m
        alertname: MinewaterNotReady
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: minewater cannot store or apply readings. Inspect by hand.}
      - eval_time: 3m
        alertname: MinewaterLagging
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Readings wait 2m 30s, and alarms are as late."}
      - eval_time: 3m
        alertname: MinewaterPartitionUnattended
        exp_alerts:
          - exp_labels: {partition: "1", severity: critical}
            exp_annotations: {summary: No worker runs partition 1.}

  - name: a dead channel is critical, and a dead InfluxDB can wait
    interval: 1m
    input_series:
      - {series: 'minewater_outbox_age_seconds{sink="pager"}', values: 0+60x16}
      - {series: 'minewater_outbox_age_seconds{sink="chat"}', values: 0x16}
      - {series: 'minewater_outbox_age_seconds{sink="influxdb"}', values: 0+60x16}
    alert_rule_test:
      - {eval_time: 2m, alertname: MinewaterAlarmsUndelivered}
      - eval_time: 3m
        alertname: MinewaterAlarmsUndelivered
        exp_alerts:
          - exp_labels: {sink: pager, severity: critical}
            exp_annotations: {summary: Alarms are not reaching pager. Pass them on by hand.}
      - {eval_time: 15m, alertname: MinewaterInfluxDBBehind}
      - eval_time: 16m
        alertname: MinewaterInfluxDBBehind
        exp_alerts:
          - exp_labels: {sink: influxdb, severity: warning}
            exp_annotations: {summary: InfluxDB and its dashboards are 16m 0s behind.}

  - name: Alertmanager gives up on notifications, and is mended
    interval: 1m
    input_series:
      - {series: 'alertmanager_notifications_failed_total{integration="webhook"}', values: 7 7 8 9x15}
      - {series: 'alertmanager_notifications_failed_total{integration="email"}', values: 0x18}
    alert_rule_test:
      - {eval_time: 1m, alertname: MinewaterAlertsFailing}
      - eval_time: 2m
        alertname: MinewaterAlertsFailing
        exp_alerts:
          - exp_labels: {integration: webhook, severity: critical}
            exp_annotations: {summary: Alertmanager fails to send by webhook. Alerts may be lost.}
      - {eval_time: 14m, alertname: MinewaterAlertsFailing}

  - name: only a critical alarm that nobody answers
    interval: 1m
    input_series:
      - series: minewater_alarm_unacknowledged{station="sump", rule="inrush", level="critical"}
        values: 1x10
      - series: minewater_alarm_unacknowledged{station="face", rule="inrush", level="critical"}
        values: 1x5 0x4
      - series: minewater_alarm_unacknowledged{station="sump", rule="silent", level="warning"}
        values: 1x10
    alert_rule_test:
      - {eval_time: 9m, alertname: MinewaterCriticalUnacknowledged}
      - eval_time: 10m
        alertname: MinewaterCriticalUnacknowledged
        exp_alerts:
          - exp_labels: {station: sump, rule: inrush, level: critical, severity: critical}
            exp_annotations: {summary: Nobody has acknowledged inrush at sump.}

  - name: a feed that keeps failing, but not one that stumbles
    interval: 10s
    input_series:
      - {series: 'minewater_feed_up{feed="mqtt"}', values: 0x8 1 0x8 1 0x10}
      - {series: 'minewater_feed_up{feed="weather"}', values: 1x14 0x8 1x6}
    alert_rule_test:
      - {eval_time: 2m, alertname: MinewaterFeedDown}
      - eval_time: 4m
        alertname: MinewaterFeedDown
        exp_alerts:
          - exp_labels: {feed: mqtt, severity: warning}
            exp_annotations: {summary: The feed mqtt is failing.}

  - name: a small disk runs out by size, and a large one by share
    interval: 1m
    input_series:
      - {series: 'minewater_disk_size_bytes{instance="small"}', values: 8e9x5}
      - {series: 'minewater_disk_free_bytes{instance="small"}', values: 536870912x5}
      - {series: 'minewater_disk_size_bytes{instance="large"}', values: 1e12x5}
      - {series: 'minewater_disk_free_bytes{instance="large"}', values: 10737418240x5}
      - {series: 'minewater_disk_size_bytes{instance="roomy"}', values: 1e11x5}
      - {series: 'minewater_disk_free_bytes{instance="roomy"}', values: 1e10x5}
    alert_rule_test:
      - eval_time: 5m
        alertname: MinewaterDiskFilling
        exp_alerts:
          - exp_labels: {instance: small, severity: warning}
            exp_annotations: {summary: The state folder's disk has 512MiB left.}
          - exp_labels: {instance: large, severity: warning}
            exp_annotations: {summary: The state folder's disk has 10GiB left.}
