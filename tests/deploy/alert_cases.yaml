# For `promtool test rules`.
rule_files: [../../deploy/chart/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a table is stalled when it is still while something waits, and only then
    interval: 1m
    input_series:
      # The learner died, and an unfinished actor waits for a policy.
      - {series: 'autoeg_replay_steps_written_total{table="no-learner"}', values: 0+100x5 500x30}
      - {series: 'autoeg_replay_rows_sampled_total{table="no-learner"}', values: 0+100x5 500x30}
      - {series: 'autoeg_actor_steps_total{table="no-learner"}', values: 0+100x5 500x30}
      # The actors died, and the learner asks for rows. Not every scrape catches it waiting.
      - {series: 'autoeg_replay_steps_written_total{table="no-actor"}', values: 0+100x5 500x30}
      - {series: 'autoeg_replay_rows_sampled_total{table="no-actor"}', values: 0+100x5 500x30}
      - {series: 'autoeg_replay_waiting_readers{table="no-actor"}', values: 0x5 1 0 1 1 0 1 0 1 1 0 1 0 1 1 0 1}
      # A queue is full, and nobody reads it.
      - {series: 'autoeg_replay_steps_written_total{table="queue"}', values: 0+100x5 500x30}
      - {series: 'autoeg_replay_rows_sampled_total{table="queue"}', values: 0x35}
      - {series: 'autoeg_replay_waiting_writers{table="queue"}', values: 0x5 1x30}
      - {series: 'autoeg_replay_steps_written_total{table="finished"}', values: 0+100x5 500x30}
      - {series: 'autoeg_replay_rows_sampled_total{table="finished"}', values: 0+100x5 500x30}
      - {series: 'autoeg_replay_waiting_readers{table="finished"}', values: 1x5 0x30}
      - {series: 'autoeg_actor_steps_total{table="finished"}', values: 0+100x5 stale}
      - {series: 'autoeg_replay_steps_written_total{table="offline"}', values: 500x35}
      - {series: 'autoeg_replay_rows_sampled_total{table="offline"}', values: 0+100x35}
      - {series: 'autoeg_replay_waiting_readers{table="offline"}', values: 1x35}
      # One shard has no writer.
      - {series: 'autoeg_replay_steps_written_total{table="sharded", pod="a"}', values: 0+100x35}
      - {series: 'autoeg_replay_rows_sampled_total{table="sharded", pod="a"}', values: 0+100x35}
      - {series: 'autoeg_replay_steps_written_total{table="sharded", pod="b"}', values: 0x35}
      - {series: 'autoeg_replay_rows_sampled_total{table="sharded", pod="b"}', values: 0x35}
      - {series: 'autoeg_actor_steps_total{table="sharded"}', values: 0+100x35}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 12m
        exp_samples: []
      - expr: count by (table) (ALERTS{alertstate="firing", alertname="AutoEGTableStalled"})
        eval_time: 20m
        exp_samples:
          - {labels: '{table="no-learner"}', value: 1}
          - {labels: '{table="no-actor"}', value: 1}
          - {labels: '{table="queue"}', value: 1}

  - name: a grafter lags when it stays far behind on a table that it has served
    interval: 1m
    input_series:
      - {series: 'autoeg_replay_grafter_lag_episodes{table="behind"}', values: 0+50x20}
      - {series: 'autoeg_replay_episodes_grafted_total{table="behind"}', values: 7x20}
      - {series: 'autoeg_replay_grafter_lag_episodes{table="burst"}', values: 0x12 900 600 300 0x5}
      - {series: 'autoeg_replay_episodes_grafted_total{table="burst"}', values: 7+300x20}
      - {series: 'autoeg_replay_grafter_lag_episodes{table="never-served"}', values: 0+50x20}
      - {series: 'autoeg_replay_episodes_grafted_total{table="never-served"}', values: 0x20}
    alert_rule_test:
      - alertname: AutoEGGrafterLagging
        eval_time: 15m
        exp_alerts:
          - exp_labels: {table: behind, severity: warning}
            exp_annotations:
              summary: The grafter of table behind is 750 episodes behind.
              description: It is down or short of CPU. Lower grafter.density, or add shards.

  - name: a full journal fires at once, holds through a flicker, and clears
    interval: 1m
    input_series:
      - {series: 'autoeg_replay_journal_full{table="big"}', values: 0 0 1 0 1 0x10}
      - {series: 'autoeg_replay_journal_full{table="small"}', values: 0x15}
    promql_expr_test:
      - expr: &full count by (table, severity) (ALERTS{alertstate="firing", alertname="AutoEGJournalFull"})
        eval_time: 2m
        exp_samples: &big [{labels: '{table="big", severity="critical"}', value: 1}]
      - {expr: *full, eval_time: 3m, exp_samples: *big}
      - {expr: *full, eval_time: 12m, exp_samples: []}
