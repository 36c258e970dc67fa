# promtool test rules docker/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: one server is down
    interval: 1m
    input_series:
      - { series: 'up{job="callgrade", instance="a"}', values: 1x10 }
      - { series: 'up{job="callgrade", instance="b"}', values: 1x4 0x5 }
    alert_rule_test:
      - { alertname: CallgradeDown, eval_time: 4m }
      - alertname: CallgradeDown
        eval_time: 9m
        exp_alerts: [{ exp_labels: { job: callgrade, instance: b } }]

  - name: every pod is gone, and with it the scrape target
    interval: 1m
    input_series:
      - { series: 'up{job="callgrade", instance="a"}', values: 1x4 stale }
    alert_rule_test:
      - { alertname: CallgradeDown, eval_time: 4m }
      - alertname: CallgradeDown
        eval_time: 9m
        exp_alerts: [{ exp_labels: { job: callgrade } }]

  - name: no retraining run has ever finished
    interval: 1m
    input_series:
      - { series: callgrade_last_run_timestamp_seconds, values: 0x2300 }
    alert_rule_test:
      - { alertname: CallgradeMissedANight, eval_time: 35h }
      - alertname: CallgradeMissedANight
        eval_time: 37h
        exp_alerts: [{ exp_labels: { reason: no_run_has_finished } }]

  - name: the last run finished long ago
    interval: 1m
    input_series:
      - { series: callgrade_last_run_timestamp_seconds, values: 0x59 3600x2300 }
    alert_rule_test:
      - { alertname: CallgradeMissedANight, eval_time: 36h30m }
      - { alertname: CallgradeMissedANight, eval_time: 38h, exp_alerts: [{ exp_labels: {} }] }

  - name: the store fails, and so do requests
    interval: 1m
    input_series:
      - { series: callgrade_store_trouble, values: 0x19 1x30 }
      - { series: 'callgrade_request_seconds_count{status="200"}', values: 0+100x50 }
      - { series: 'callgrade_request_seconds_count{status="503"}', values: 0x19 10+10x30 }
    alert_rule_test:
      - { alertname: CallgradeStoreTrouble, eval_time: 19m }
      - { alertname: CallgradeRefusing, eval_time: 19m }
      - alertname: CallgradeStoreTrouble
        eval_time: 25m
        exp_alerts:
          - exp_annotations:
              summary: The database accepts no writes or the promoted model cannot be loaded.
      - alertname: CallgradeRefusing
        eval_time: 40m
        exp_alerts:
          - exp_annotations: { summary: The servers are overloaded or a store is down. }

  - name: many calls have echo, though their label is no_impairment
    interval: 1m
    input_series:
      - { series: 'callgrade_verdicts_total{label="no_impairment"}', values: 0+10x150 }
      - { series: 'callgrade_findings_total{type="hum"}', values: 0+1x150 }
      - { series: 'callgrade_findings_total{type="echo"}', values: 0+1x60 65+5x89 }
    alert_rule_test:
      - { alertname: ManyCallsWithFinding, eval_time: 60m }
      - alertname: ManyCallsWithFinding
        eval_time: 140m
        exp_alerts:
          - exp_labels: { type: echo }
            exp_annotations: { summary: See which carrier in the Calls view. }
