# promtool test rules deploy/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="stream-nb-well"}', values: 1x90}
      - {series: 'stream_nb_ready{job="stream-nb-well"}', values: 1x90}
      - {series: 'stream_nb_events_total{job="stream-nb-well"}', values: 0+6000x90}
      - {series: 'stream_nb_labels_total{job="stream-nb-well"}', values: 5x90}
      - {series: 'stream_nb_consumer_lag{job="stream-nb-well"}', values: 5000x90}
      - {series: 'stream_nb_dead_letters_total{job="stream-nb-well",cause="unreadable"}', values: 0+6x90}
      - {series: 'stream_nb_null_predictions_total{job="stream-nb-well",reason="no_evidence"}', values: 0+60x90}
      - {series: 'stream_nb_drifts_total{job="stream-nb-well",kind="errors"}', values: 2x90}
      - {series: 'stream_nb_snapshot_age_seconds{job="stream-nb-well"}', values: 9000+60x90}
      - {series: 'stream_nb_gaps_total{job="stream-nb-well"}', values: 0x90}

      - {series: 'up{job="stream-nb-ill"}', values: 0x90}
      - {series: 'stream_nb_events_total{job="stream-nb-ill"}', values: 0+6000x90}
      - {series: 'stream_nb_labels_total{job="stream-nb-ill"}', values: 0+5x90}
      - {series: 'stream_nb_consumer_lag{job="stream-nb-ill"}', values: 50000x90}
      - {series: 'stream_nb_dead_letters_total{job="stream-nb-ill",cause="unreadable"}', values: 0+600x90}
      - {series: 'stream_nb_null_predictions_total{job="stream-nb-ill",reason="no_evidence"}', values: 0+3000x90}
      - {series: 'stream_nb_drifts_total{job="stream-nb-ill",kind="errors"}', values: 0x80 1x10}
      - {series: 'stream_nb_snapshot_age_seconds{job="stream-nb-ill"}', values: 0+60x90}
      - {series: 'stream_nb_gaps_total{job="stream-nb-ill"}', values: 0x80 1x10}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{job="stream-nb-ill"}', value: 7}
