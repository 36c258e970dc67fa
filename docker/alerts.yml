# Example rules for Prometheus, whose scrape job is named callgrade. alerts.test.yml tests them.
groups:
  - name: callgrade
    rules:
      - alert: CallgradeDown
        expr: up{job="callgrade"} == 0 or absent(up{job="callgrade"})
        for: 2m
      - alert: CallgradeStoreTrouble
        expr: callgrade_store_trouble == 1
        for: 2m
        annotations: { summary: The database accepts no writes or the promoted model cannot be loaded. }
      - alert: CallgradeRefusing
        expr: |
          sum(rate(callgrade_request_seconds_count{status=~"5.."}[5m]))
            / sum(rate(callgrade_request_seconds_count[5m])) > 0.01
        for: 10m
        annotations: { summary: The servers are overloaded or a store is down. }
      - alert: CallgradeMissedANight
        expr: time() - (max(callgrade_last_run_timestamp_seconds) > 0) > 36 * 3600
      - alert: CallgradeMissedANight
        expr: max(callgrade_last_run_timestamp_seconds) == 0
        for: 36h
        labels: { reason: no_run_has_finished }
      - alert: ManyCallsWithFinding
        expr: |
          sum by (type) (rate(callgrade_findings_total[30m]))
            / scalar(sum(rate(callgrade_verdicts_total[30m]))) > 0.15
        for: 30m
        annotations: { summary: See which carrier in the Calls view. }
