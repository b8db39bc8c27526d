# For a scrape job that is named tallyhouse.
groups:
  - name: tallyhouse
    rules:
      - alert: TallyhouseDown
        expr: up{job="tallyhouse"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "Prometheus cannot reach it." }
      - alert: TallyhouseDamagedParts
        expr: tallyhouse_damaged_parts > 0
        for: 0m
        labels: { severity: critical }
        annotations: { summary: "Parts fail their checksum. Run tallyhouse repair." }
      - alert: TallyhouseBillingLate
        expr: tallyhouse_billing_margin_seconds < 0
        for: 0m
        labels: { severity: critical }
        annotations: { summary: "The billing job missed its deadline." }
      - alert: TallyhouseAlertsFiring
        expr: tallyhouse_alerts_firing > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          {
            summary: "Its own alerts are firing, which include a billing job that fails or slows. See tallyhouse alert firing.",
          }
      - alert: TallyhousePaused
        expr: tallyhouse_billing_paused == 1 or tallyhouse_sweeps_paused == 1
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "Billing or sweeps wait for an operator. Run tallyhouse doctor." }
      - alert: TallyhouseStalled
        expr: tallyhouse_jobs_stalled > 0 or increase(tallyhouse_engine_stalls_total[1h]) > 0
        for: 0m
        labels: { severity: critical }
        annotations: { summary: "Background work makes no progress. Run tallyhouse doctor." }
      - alert: TallyhouseOverBudget
        expr: tallyhouse_disk_bytes > tallyhouse_disk_budget_bytes and tallyhouse_disk_budget_bytes > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "What cannot be evicted does not fit the budget. See tallyhouse storage." }
      - alert: TallyhouseDiskFilling
        expr: predict_linear(tallyhouse_disk_free_bytes[6h], 86400) < 0 and tallyhouse_disk_budget_bytes == 0
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "The disk will be full within a day. Set a disk budget, or a retention." }
      - alert: TallyhouseDeliveriesRefused
        expr: tallyhouse_deliveries_refused > 0
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "A webhook or Stripe refuses messages. See tallyhouse delivery list." }
      - alert: TallyhouseErasurePending
        expr: tallyhouse_erasures_pending > 0
        for: 6h
        labels: { severity: warning }
        annotations: { summary: "Erased rows are still on disk. See tallyhouse erasures." }
      - alert: TallyhouseMergeDebt
        expr: min_over_time(tallyhouse_merge_debt_bytes[30m]) > 768 * 1024 * 1024
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "Merges are falling behind." }
      - alert: TallyhouseSlowSync
        expr: tallyhouse_stage_seconds{stage="fsync",quantile="0.5"} > 0.1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "The disk is slow to sync the log." }
      - alert: TallyhouseQueriesWait
        expr: tallyhouse_stage_seconds{stage="queue",quantile="0.9"} > 1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Queries wait for a turn." }
