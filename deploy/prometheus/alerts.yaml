# docs/runbook.md says what to do about each alert.
groups:
  - name: dedupconsumer
    rules:
      - alert: DedupConsumerDown
        expr: |
          count by (group) (last_over_time(dedupconsumer_ready[6h]))
          unless count by (group) (dedupconsumer_ready)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "No instance of {{ $labels.group }} is being scraped."
          runbook: docs/runbook.md#dedupconsumerdown

      - alert: DedupConsumerStuck
        expr: time() - dedupconsumer_last_progress_timestamp_seconds > 120
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.group }} makes no progress."
          runbook: docs/runbook.md#dedupconsumerstuck

      - alert: DedupConsumerPartitionsPaused
        expr: max_over_time(dedupconsumer_partitions{phase=~"blocked|full"}[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.group }} has {{ $labels.phase }} partitions."
          runbook: docs/runbook.md#dedupconsumerpartitionspaused

      - alert: DedupConsumerNotReady
        expr: dedupconsumer_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.group }} has not been ready for 15 minutes."
          runbook: docs/runbook.md#dedupconsumernotready

      - alert: DedupConsumerLagging
        expr: |
          sum by (group) (max by (group, topic, partition) (dedupconsumer_partition_lag_records))
          > 1000 + 300 * sum by (group) (rate(dedupconsumer_records_total[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} is more than five minutes of work behind."
          runbook: docs/runbook.md#dedupconsumerlagging

      - alert: DedupConsumerMemoryNearLimit
        expr: dedupconsumer_memory_used_bytes / dedupconsumer_memory_limit_bytes > 0.85
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.group }} is close to max_memory."
          runbook: docs/runbook.md#dedupconsumermemorynearlimit

      - alert: DedupConsumerWindowShrunk
        expr: dedupconsumer_stage_window_seconds < dedupconsumer_stage_configured_window_seconds
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Stage {{ $labels.stage }} of {{ $labels.group }} forgets early."
          runbook: docs/runbook.md#dedupconsumerwindowshrunk

      - alert: DedupConsumerAborting
        expr: increase(dedupconsumer_aborts_total[15m]) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Transactions of {{ $labels.instance }} in {{ $labels.group }} keep failing."
          runbook: docs/runbook.md#dedupconsumeraborting

      - alert: DedupConsumerRebalancing
        expr: max by (group) (increase(dedupconsumer_rebalances_total[10m])) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} keeps rebalancing."
          runbook: docs/runbook.md#dedupconsumerrebalancing

      - alert: DedupConsumerMostlyRejecting
        expr: |
          sum by (group) (rate(dedupconsumer_records_total{verdict=~"duplicate|rate_limited"}[5m]))
          / sum by (group) (rate(dedupconsumer_records_total[5m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The stages of {{ $labels.group }} drop most records."
          runbook: docs/runbook.md#dedupconsumermostlyrejecting

      - alert: DedupConsumerInvalidRecords
        expr: |
          sum by (group) (rate(dedupconsumer_invalid_records_total[5m]))
          / sum by (group) (rate(dedupconsumer_records_total[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the records of {{ $labels.group }} are invalid."
          runbook: docs/runbook.md#dedupconsumerinvalidrecords

      - alert: DedupConsumerLateRecords
        expr: |
          sum by (group) (rate(dedupconsumer_late_records_total[5m]))
          / sum by (group) (rate(dedupconsumer_records_total[5m])) > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the records of {{ $labels.group }} are later than grace."
          runbook: docs/runbook.md#dedupconsumerlaterecords

      - alert: DedupConsumerUnwritableRecords
        expr: sum by (group) (increase(dedupconsumer_records_total{verdict="unwritable"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "An output topic of {{ $labels.group }} refuses records."
          runbook: docs/runbook.md#dedupconsumerunwritablerecords
