# Grafana watches what Prometheus cannot report, so it posts to the webhook without Alertmanager.
apiVersion: 1

contactPoints:
  - name: minewater
    receivers:
      - uid: minewater-webhook
        type: webhook
        disableResolveMessage: true # an alert also ends when its data stops
        settings:
          url: $ALERT_WEBHOOK_URL

groups:
  - name: minewater
    folder: minewater
    interval: 1m
    rules:
      - uid: minewater-unwatched
        title: minewater, Prometheus or Alertmanager is down
        condition: B
        data:
          - refId: A
            datasourceUid: minewater-prometheus
            relativeTimeRange: {from: 600, to: 0}
            model: {refId: A, instant: true, expr: 'min(up{job=~"minewater|alertmanager"})'}
          - refId: B
            datasourceUid: __expr__
            model: {refId: B, type: math, expression: $A < 1}
        for: 2m
        noDataState: Alerting
        execErrState: Alerting
        labels: {severity: critical}
        annotations:
          summary: Alarms may not be raised, or may not get out. Inspect by hand.
        # Named in each rule, so that a shared Grafana keeps its own notification policies.
        notification_settings: {receiver: minewater}

      - uid: minewater-alerts-failing
        title: Alertmanager cannot send
        condition: B
        data:
          - refId: A
            datasourceUid: minewater-prometheus
            relativeTimeRange: {from: 600, to: 0}
            model:
              refId: A
              instant: true
              expr: sum(increase(alertmanager_notifications_failed_total[10m]))
          - refId: B
            datasourceUid: __expr__
            model: {refId: B, type: math, expression: $A > 0}
        for: 0s
        noDataState: OK # the first rule covers a dead Alertmanager
        execErrState: OK
        labels: {severity: critical}
        annotations:
          summary: Nobody may hear if minewater stops. Read Alertmanager's log.
        notification_settings: {receiver: minewater}

      - uid: minewater-unacknowledged
        title: A critical alarm is still unacknowledged
        condition: B
        data:
          - refId: A
            datasourceUid: minewater-prometheus
            relativeTimeRange: {from: 600, to: 0}
            model: {refId: A, instant: true, expr: 'minewater_alarm_unacknowledged{level="critical"}'}
          - refId: B
            datasourceUid: __expr__
            model: {refId: B, type: math, expression: $A > 0}
        for: 20m
        noDataState: OK # no critical alarm stands; the first rule covers a dead daemon
        execErrState: OK
        labels: {severity: critical}
        annotations:
          summary: Nobody has acknowledged {{ $labels.rule }} at {{ $labels.station }}.
        notification_settings: {receiver: minewater}

      - uid: minewater-no-history
        title: InfluxDB has nothing new
        condition: C
        data:
          - refId: A
            datasourceUid: minewater-influxdb
            # 66 hours. A day's reading is stamped with its start, and InfluxDB 3 Core stops at 72.
            relativeTimeRange: {from: 237600, to: 0}
            model:
              refId: A
              rawQuery: true
              resultFormat: time_series
              query: SELECT count("change") FROM "signals" WHERE $timeFilter
          - refId: B
            datasourceUid: __expr__
            model: {refId: B, type: reduce, reducer: last, expression: A}
          - refId: C
            datasourceUid: __expr__
            model: {refId: C, type: math, expression: $B < 1}
        for: 10m
        noDataState: Alerting
        execErrState: Alerting
        labels: {severity: warning}
        annotations:
          summary: Grafana cannot read InfluxDB, or it has nothing from the last 66 hours.
        notification_settings: {receiver: minewater}
