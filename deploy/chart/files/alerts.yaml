# Prometheus alert rules. The chart installs them with prometheusRule.enabled; any Prometheus can load this file.
groups:
  - name: autoeg
    rules:
      # A finished run is still too. So a table is stalled only while something wants it to move: a call that
      # waits on it, or an actor that has not finished. A table moves if any of its shards does.
      - alert: AutoEGTableStalled
        expr: |
          sum by (namespace, job, table) (
            rate(autoeg_replay_steps_written_total[5m]) + rate(autoeg_replay_rows_sampled_total[5m])
          ) == 0
          and on (namespace, table) (
            max_over_time(autoeg_replay_waiting_readers[5m]) > 0
            or max_over_time(autoeg_replay_waiting_writers[5m]) > 0
            or autoeg_actor_steps_total
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Table {{ $labels.table }} is stalled.
          description: No step is written and no row is sampled. /readyz of an actor or the learner says why.

      # A table that no grafter ever served is not lagging.
      - alert: AutoEGGrafterLagging
        expr: autoeg_replay_grafter_lag_episodes > 100 and autoeg_replay_episodes_grafted_total > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The grafter of table {{ $labels.table }} is {{ $value }} episodes behind.
          description: It is down or short of CPU. Lower grafter.density, or add shards.

      # The gauge drops whenever a smaller write still fits.
      - alert: AutoEGJournalFull
        expr: max_over_time(autoeg_replay_journal_full[5m]) == 1
        labels: {severity: critical}
        annotations:
          summary: The journal of table {{ $labels.table }} is full.
          description: Writes are refused. Raise Redis's maxmemory, lower the capacity, or delete a table.
