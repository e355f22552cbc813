# promtool test rules deploy/prometheus/alerts_test.yaml
# In each test the group "sick" must fire, and the group "well" must not.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'dedupconsumer_ready{group="sick", instance="a"}', values: 1x5 stale}
      - {series: 'dedupconsumer_ready{group="well", instance="a"}', values: 1x5 stale}
      - {series: 'dedupconsumer_ready{group="well", instance="b"}', values: 1x30}
    alert_rule_test:
      - alertname: DedupConsumerDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, group: sick}
            exp_annotations:
              summary: No instance of sick is being scraped.
              runbook: docs/runbook.md#dedupconsumerdown

  - interval: 1m
    input_series:
      - {series: 'dedupconsumer_last_progress_timestamp_seconds{group="sick", instance="a"}', values: 60x30}
      - {series: 'dedupconsumer_last_progress_timestamp_seconds{group="well", instance="a"}', values: 0+60x30}
    alert_rule_test:
      - alertname: DedupConsumerStuck
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, group: sick, instance: a}
            exp_annotations:
              summary: a of sick makes no progress.
              runbook: docs/runbook.md#dedupconsumerstuck

  - interval: 1m
    input_series:
      - {series: 'dedupconsumer_partitions{group="sick", instance="a", phase="blocked"}', values: 1x27 0 1 1}
      - {series: 'dedupconsumer_partitions{group="well", instance="a", phase="running"}', values: 4x30}
      - {series: 'dedupconsumer_partitions{group="well", instance="a", phase="full"}', values: 0x28 1 0}
    alert_rule_test:
      - alertname: DedupConsumerPartitionsPaused
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, group: sick, instance: a, phase: blocked}
            exp_annotations:
              summary: a of sick has blocked partitions.
              runbook: docs/runbook.md#dedupconsumerpartitionspaused

  - interval: 1m
    input_series:
      - {series: 'dedupconsumer_ready{group="sick", instance="a"}', values: 0x30}
      - {series: 'dedupconsumer_ready{group="well", instance="a"}', values: 1x20 0x9}
    alert_rule_test:
      - alertname: DedupConsumerNotReady
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, group: sick, instance: a}
            exp_annotations:
              summary: a of sick has not been ready for 15 minutes.
              runbook: docs/runbook.md#dedupconsumernotready

  - interval: 1m
    input_series:
      - {series: 'dedupconsumer_partition_lag_records{group="sick", instance="a", topic="t", partition="0"}', values: 40000x30}
      - {series: 'dedupconsumer_records_total{group="sick", instance="a", verdict="accepted"}', values: 0+6000x30}
      - {series: 'dedupconsumer_partition_lag_records{group="well", instance="a", topic="t", partition="0"}', values: 20000x30}
      - {series: 'dedupconsumer_partition_lag_records{group="well", instance="b", topic="t", partition="0"}', values: 20000x30}
      - {series: 'dedupconsumer_records_total{group="well", instance="a", verdict="accepted"}', values: 0+6000x30}
    alert_rule_test:
      - alertname: DedupConsumerLagging
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, group: sick}
            exp_annotations:
              summary: sick is more than five minutes of work behind.
              runbook: docs/runbook.md#dedupconsumerlagging

  - interval: 1m
    input_series:
      - {series: 'dedupconsumer_memory_used_bytes{group="sick", instance="a"}', values: 90x30}
      - {series: 'dedupconsumer_memory_limit_bytes{group="sick", instance="a"}', values: 100x30}
      - {series: 'dedupconsumer_memory_used_bytes{group="well", instance="a"}', values: 80x30}
      - {series: 'dedupconsumer_memory_limit_bytes{group="well", instance="a"}', values: 100x30}
    alert_rule_test:
      - alertname: DedupConsumerMemoryNearLimit
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, group: sick, instance: a}
            exp_annotations:
              summary: a of sick is close to max_memory.
              runbook: docs/runbook.md#dedupconsumermemorynearlimit

  - interval: 1m
    input_series:
      - {series: 'dedupconsumer_stage_window_seconds{group="sick", instance="a", stage="flood"}', values: 45x30}
      - {series: 'dedupconsumer_stage_configured_window_seconds{group="sick", instance="a", stage="flood"}', values: 60x30}
      - {series: 'dedupconsumer_stage_window_seconds{group="well", instance="a", stage="flood"}', values: 60x30}
      - {series: 'dedupconsumer_stage_configured_window_seconds{group="well", instance="a", stage="flood"}', values: 60x30}
    alert_rule_test:
      - alertname: DedupConsumerWindowShrunk
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, group: sick, instance: a, stage: flood}
            exp_annotations:
              summary: Stage flood of sick forgets early.
              runbook: docs/runbook.md#dedupconsumerwindowshrunk

  - interval: 1m
    input_series:
      - {series: 'dedupconsumer_aborts_total{group="sick", instance="a"}', values: 0+1x30}
      - {series: 'dedupconsumer_aborts_total{group="well", instance="a"}', values: 0x20 2x9}
    alert_rule_test:
      - alertname: DedupConsumerAborting
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, group: sick, instance: a}
            exp_annotations:
              summary: Transactions of a in sick keep failing.
              runbook: docs/runbook.md#dedupconsumeraborting

  - interval: 1m
    input_series:
      - {series: 'dedupconsumer_rebalances_total{group="sick", instance="a"}', values: 0+1x30}
      - {series: 'dedupconsumer_rebalances_total{group="well", instance="a"}', values: 1x20 9x9}
    alert_rule_test:
      - alertname: DedupConsumerRebalancing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, group: sick}
            exp_annotations:
              summary: sick keeps rebalancing.
              runbook: docs/runbook.md#dedupconsumerrebalancing

  - interval: 1m
    input_series:
      - {series: 'dedupconsumer_records_total{group="sick", instance="a", verdict="accepted"}', values: 0+40x30}
      - {series: 'dedupconsumer_records_total{group="sick", instance="a", verdict="duplicate"}', values: 0+60x30}
      - {series: 'dedupconsumer_records_total{group="well", instance="a", verdict="accepted"}', values: 0+60x30}
      - {series: 'dedupconsumer_records_total{group="well", instance="a", verdict="duplicate"}', values: 0+40x30}
    alert_rule_test:
      - alertname: DedupConsumerMostlyRejecting
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, group: sick}
            exp_annotations:
              summary: The stages of sick drop most records.
              runbook: docs/runbook.md#dedupconsumermostlyrejecting

  - interval: 1m
    input_series:
      - {series: 'dedupconsumer_records_total{group="sick", instance="a", verdict="accepted"}', values: 0+1000x30}
      - {series: 'dedupconsumer_invalid_records_total{group="sick", instance="a"}', values: 0+20x30}
      - {series: 'dedupconsumer_records_total{group="well", instance="a", verdict="accepted"}', values: 0+1000x30}
      - {series: 'dedupconsumer_invalid_records_total{group="well", instance="a"}', values: 0+5x30}
    alert_rule_test:
      - alertname: DedupConsumerInvalidRecords
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, group: sick}
            exp_annotations:
              summary: Over 1% of the records of sick are invalid.
              runbook: docs/runbook.md#dedupconsumerinvalidrecords

  - interval: 1m
    input_series:
      - {series: 'dedupconsumer_records_total{group="sick", instance="a", verdict="accepted"}', values: 0+1000x30}
      - {series: 'dedupconsumer_late_records_total{group="sick", instance="a"}', values: 0+20x30}
      - {series: 'dedupconsumer_records_total{group="well", instance="a", verdict="accepted"}', values: 0x30}
      - {series: 'dedupconsumer_late_records_total{group="well", instance="a"}', values: 0x30}
    alert_rule_test:
      - alertname: DedupConsumerLateRecords
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, group: sick}
            exp_annotations:
              summary: Over 1% of the records of sick are later than grace.
              runbook: docs/runbook.md#dedupconsumerlaterecords

  - interval: 1m
    input_series:
      - {series: 'dedupconsumer_records_total{group="sick", instance="a", verdict="unwritable"}', values: 0x20 1x9}
      - {series: 'dedupconsumer_records_total{group="well", instance="a", verdict="unwritable"}', values: 7x30}
      - {series: 'dedupconsumer_records_total{group="well", instance="a", verdict="invalid"}', values: 0+9x30}
    alert_rule_test:
      - alertname: DedupConsumerUnwritableRecords
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, group: sick}
            exp_annotations:
              summary: An output topic of sick refuses records.
              runbook: docs/runbook.md#dedupconsumerunwritablerecords
