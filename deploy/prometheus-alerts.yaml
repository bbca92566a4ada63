# Alert rules for shelflife. Add this file to `rule_files` in prometheus.yml.
# Every worker reports the same gauges, so each rule folds `instance` away and fires once a policy.
groups:
  - name: shelflife
    rules:
      - alert: ShelflifeAbsent
        expr: absent(shelflife_database_up)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No shelflife process is being scraped.
          description: Expired records may be piling up. Start `shelflife run --listen`, or mend the scrape.

      - alert: ShelflifeDatabaseDown
        expr: max by (job) (shelflife_database_up) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No shelflife process can read the database.
          description: Nothing is removed until one can. Their logs give the cause.

      - alert: ShelflifeNoWorker
        expr: max by (job) (shelflife_workers) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No shelflife worker is running.
          description: Start one. If sweeps from cron do the work, drop this rule.

      - alert: ShelflifePolicyFailing
        expr: max by (job, policy) (shelflife_state{state=~"failed|blocked"}) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The policy {{ $labels.policy }} is failing.
          description: "`shelflife status` gives the cause and the fix."

      - alert: ShelflifePolicyHeld
        expr: max by (job, policy) (shelflife_held) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The policy {{ $labels.policy }} waits for approval.
          description: It deletes nothing until then. Review it with `shelflife plan`.

      # A policy with a `window` starts each one with a backlog, so it is allowed a day more.
      - alert: ShelflifePolicyLate
        expr: >
          max by (job, policy) (shelflife_oldest_overdue_seconds)
          > on (job, policy) (300 + 86400 * max by (job, policy) (max_over_time(shelflife_state{state="waiting"}[1d])))
          unless on (job, policy) shelflife_state{state=~"held|paused"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The policy {{ $labels.policy }} is {{ $value | humanizeDuration }} behind.
          description: Raise its `rate` or `concurrency`, or widen its `window`.

      - alert: ShelflifePolicyLeftPaused
        expr: max by (job, policy) (shelflife_state{state="paused"}) == 1
        for: 1d
        labels:
          severity: warning
        annotations:
          summary: The policy {{ $labels.policy }} has been paused for a day.
          description: Its records stay until `shelflife resume`.

      - alert: ShelflifeRecordsCannotExpire
        expr: max by (job, policy) (shelflife_stuck_records) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The policy {{ $labels.policy }} has records that cannot expire.
          description: "`shelflife doctor` says which, and why."

      - alert: ShelflifeRecordsParked
        expr: max by (job, policy) (shelflife_outbox_parked_records) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The policy {{ $labels.policy }} has records that could not be delivered.
          description: Mend the receiver, then run `shelflife retry`.
