# Cases for `promtool test rules`. Each lists every alert that fires at that time.
rule_files: [../../deploy/alerts.yaml]
tests:
  - name: a change of leader is quiet, and the loss of all is not
    interval: 1m
    input_series:
      - {series: 'tidegate_leader{instance="a"}', values: 1x2 0x10}
      - {series: 'tidegate_leader{instance="b"}', values: 0x2 1x2 0x7}
    promql_expr_test:
      - {expr: &firing 'count by (alertname, pool, destination) (ALERTS{alertstate="firing"})', eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 8m, exp_samples: [{labels: '{alertname="TidegateNoLeader"}', value: 1}]}
  - name: an empty pool is not also called slow
    interval: 1m
    input_series:
      - {series: tidegate_leader, values: 1x10}
      - {series: 'tidegate_workers{pool="empty"}', values: 0x10}
      - {series: 'tidegate_workers{pool="busy"}', values: 2x10}
      - {series: 'tidegate_queue_age_seconds{pool="empty",lane="step"}', values: 60+60x10}
      - {series: 'tidegate_queue_age_seconds{pool="busy",lane="step"}', values: 45x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="TidegatePoolHasNoWorker",pool="empty"}', value: 1}
          - {labels: '{alertname="TidegateQueueIsSlow",pool="busy"}', value: 1}
  - name: a blocked rollout's wait goes on through a change of leader
    interval: 1m
    input_series:
      - {series: tidegate_leader, values: 1x12}
      - {series: 'tidegate_rollouts{phase="Blocked",instance="a"}', values: 1x5 stale}
      - {series: 'tidegate_rollouts{phase="Blocked",instance="b"}', values: _x6 1x6}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="TidegateRolloutBlocked"}', value: 1}]}
  - name: a retried notification is quiet, and a dropped one is not
    interval: 1m
    input_series:
      - {series: tidegate_leader, values: 1x10}
      - {series: 'tidegate_notifications_total{destination="ops",outcome="retried"}', values: 0+1x10}
      - {series: 'tidegate_notifications_total{destination="ops",outcome="dropped"}', values: 0x5 1x4}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 8m, exp_samples: [{labels: '{alertname="TidegateNotificationsDropped",destination="ops"}', value: 1}]}
  - name: each known cause has its own alert until it is mended, and any other has the general one
    interval: 1m
    input_series:
      - {series: tidegate_leader, values: 1x40}
      - {series: 'tidegate_server_up{server="redis"}', values: 0x17 1x22}
      - {series: 'tidegate_server_up{server="nats"}', values: 1x17 0x14 1x7}
      - {series: 'tidegate_server_trouble{server="redis",cause="full"}', values: 1x2 0x37}
      - {series: 'tidegate_server_trouble{server="redis",cause="replica"}', values: 0x2 1x2 0x34}
      - {series: 'tidegate_server_trouble{server="redis",cause="disk"}', values: 0x5 1x2 0x31}
      - {series: 'tidegate_server_trouble{server="redis",cause="few_replicas"}', values: 0x8 1x2 0x28}
      - {series: 'tidegate_server_trouble{server="redis",cause="cluster_down"}', values: 0x11 1x2 0x25}
      - {series: 'tidegate_server_trouble{server="redis",cause="moving"}', values: 0x14 1x2 0x22}
      - {series: 'tidegate_server_trouble{server="nats",cause="disk"}', values: 0x17 1x2 0x19}
      - {series: 'tidegate_server_trouble{server="nats",cause="full"}', values: 0x20 1x2 0x16}
      - {series: 'tidegate_server_trouble{server="nats",cause="few_consumers"}', values: 0x23 1x2 0x13}
      - {series: 'tidegate_server_trouble{server="nats",cause="requests_full"}', values: 0x26 1x2 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: [{labels: '{alertname="TidegateRedisFull"}', value: 1}]}
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="TidegateRedisIsAReplica"}', value: 1}]}
      - {expr: *firing, eval_time: 8m, exp_samples: [{labels: '{alertname="TidegateRedisCannotSave"}', value: 1}]}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="TidegateRedisLacksReplicas"}', value: 1}]}
      - {expr: *firing, eval_time: 14m, exp_samples: [{labels: '{alertname="TidegateRedisClusterDown"}', value: 1}]}
      - {expr: *firing, eval_time: 17m, exp_samples: [{labels: '{alertname="TidegateRedisMoveIsStuck"}', value: 1}]}
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="TidegateJetStreamDiskFull"}', value: 1}]}
      - {expr: *firing, eval_time: 23m, exp_samples: [{labels: '{alertname="TidegateJetStreamAtItsLimit"}', value: 1}]}
      - {expr: *firing, eval_time: 26m, exp_samples: [{labels: '{alertname="TidegateTooFewConsumers"}', value: 1}]}
      - {expr: *firing, eval_time: 29m, exp_samples: [{labels: '{alertname="TidegateRequestStreamFull"}', value: 1}]}
      - {expr: *firing, eval_time: 32m, exp_samples: [{labels: '{alertname="TidegateServerUnreachable"}', value: 1}]}
      - {expr: *firing, eval_time: 35m, exp_samples: []}
  - name: checks that take turns for a moment are quiet, and those that go on are not
    interval: 1m
    input_series:
      - {series: tidegate_leader, values: 1x10}
      - {series: 'tidegate_checks_waiting{pool="brief"}', values: 8x2 0x7}
      - {series: 'tidegate_checks_waiting{pool="small"}', values: 8x7 0x2}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="TidegateChecksTakeTurns",pool="small"}', value: 1}]}
      - {expr: *firing, eval_time: 9m, exp_samples: []}
  - name: a busy leader's events are quiet, and those that pile up are not
    interval: 1m
    input_series:
      - {series: tidegate_leader, values: 1x20}
      - {series: tidegate_events_owed, values: 3x9 500+500x10}
      - {series: tidegate_events_dropped_total, values: 0x17 5x2}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 19m
        exp_samples:
          - {labels: '{alertname="TidegateEventsPileUp"}', value: 1}
          - {labels: '{alertname="TidegateEventsDropped"}', value: 1}
  - name: lost requests are told at once
    interval: 1m
    input_series:
      - {series: tidegate_leader, values: 1x5}
      - {series: tidegate_requests_lost_total, values: 0x2 2x2}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: []}
      - {expr: *firing, eval_time: 3m, exp_samples: [{labels: '{alertname="TidegateRequestsLost"}', value: 1}]}
