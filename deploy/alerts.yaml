# Prometheus alert rules. They assume one scrape job per service, with a name that starts with
# "stream-nb". The thresholds are starting points: docs/monitoring.md explains each metric.
groups:
  - name: stream-nb
    rules:
      - alert: StreamNBNoWorkerReady
        expr: >
          max by (job) (stream_nb_ready) == 0
          or max by (job) (up{job=~"stream-nb.*"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker of {{ $labels.job }} is serving.

      - alert: StreamNBFallingBehind
        expr: >
          sum by (job) (stream_nb_consumer_lag)
          > 1000 + 60 * sum by (job) (rate(stream_nb_events_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than a minute of work is waiting. Add workers, or see the log for a stall.

      - alert: StreamNBDeadLetters
        expr: >
          sum by (job) (rate(stream_nb_dead_letters_total[10m]))
          > 0.01 * sum by (job) (rate(stream_nb_events_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the input becomes dead letters. Each one gives its reason.

      - alert: StreamNBNoEvidence
        expr: >
          sum by (job) (rate(stream_nb_null_predictions_total{reason="no_evidence"}[10m]))
          > 0.2 * sum by (job) (rate(stream_nb_events_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 20% of events hold nothing that the model knows. Was a field renamed?

      - alert: StreamNBErrorsRose
        expr: sum by (job) (increase(stream_nb_drifts_total{kind="errors"}[30m])) > 0
        labels: {severity: info}
        annotations:
          summary: Mistakes on labelled events have become more frequent.

      - alert: StreamNBSnapshotOverdue
        expr: >
          min by (job) (stream_nb_snapshot_age_seconds) > 3600
          and sum by (job) (increase(stream_nb_labels_total[30m] offset 30m)) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Labels arrive but no snapshot is written, so the journal keeps growing.

      - alert: StreamNBInputLost
        expr: sum by (job) (increase(stream_nb_gaps_total[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Retention deleted input before it was read.
