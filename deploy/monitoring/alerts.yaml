# Every gateway exports the same rushes_queue_* and rushes_asset* series, so rules take their maximum.
groups:
  - name: rushes
    rules:
      - alert: RushesGatewayAbsent
        expr: absent(rushes_dependency_up)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No gateway is being scraped, so most other alerts cannot fire.

      - alert: RushesDependencyDown
        expr: max by (dependency) (rushes_dependency_up) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No gateway reaches {{ $labels.dependency }}. Jobs wait, and go on when it is back.

      - alert: RushesControlAbsent
        expr: max(rushes_queue_workers{queue="control"}) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No control worker runs. No job advances, and no takedown is carried out.

      - alert: RushesQueueUnserved
        expr: max by (queue) (rushes_queue_backlog) > 0 and max by (queue) (rushes_queue_workers) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Work waits on {{ $labels.queue }}, which has no worker. See `rushes fleet`.

      - alert: RushesBacklogOld
        expr: max by (queue) (rushes_queue_oldest_seconds) > 900
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A task has waited on {{ $labels.queue }} for {{ $value | humanizeDuration }}.

      - alert: RushesAtMaxWorkers
        expr: max by (queue) (rushes_workers_wanted{reason="max"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: For an hour {{ $labels.queue }} has needed more than its {{ $value }} workers.

      - alert: RushesWorkersDying
        expr: sum by (instance) (increase(rushes_worker_restarts_total[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: The workers of {{ $labels.instance }} keep dying. The cause is in its log.

      - alert: RushesStepsFailing
        # A stranger's bad file or dead link is no fault of ours, so only these codes count.
        expr: >-
          sum by (queue, step) (rate(rushes_steps_total{outcome=~"internal|disk_full|storage_error|bad_output|ffmpeg_failed|ffmpeg_killed|ffmpeg_stalled|not_served|purge_failed"}[15m]))
          / sum by (queue, step) (rate(rushes_steps_total[15m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the attempts at {{ $labels.step }} on {{ $labels.queue }} fail."

      - alert: RushesRunsStuck
        expr: max(rushes_runs_stuck) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The workflow code keeps failing in {{ $value }} runs. After an upgrade, roll back the control workers.

      - alert: RushesAssetsSuspended
        expr: max(rushes_asset_oldest_seconds{state="suspended"}) > 3600
        labels: {severity: warning}
        annotations:
          summary: An asset has been suspended for {{ $value | humanizeDuration }}. See `rushes list --state suspended`.

      - alert: RushesReviewOverdue
        expr: max(rushes_asset_oldest_seconds{state="in_review"}) > 172800
        labels: {severity: warning}
        annotations:
          summary: An asset has waited {{ $value | humanizeDuration }} for its review.

      - alert: RushesRequestsFailing
        expr: >-
          sum(rate(rushes_request_seconds_count{status=~"5.."}[5m])) / sum(rate(rushes_request_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the gateway's answers are server errors."
