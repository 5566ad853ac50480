# Prometheus rules for one installation of Tidegate, with every process scraped. docs/monitoring.md explains the metrics.
# Gauges are taken with max, so that a change of leader does not start an alert's wait again.
groups:
  - name: tidegate
    rules:
      - alert: TidegateNoLeader
        expr: absent(tidegate_leader == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No scheduler leads, so nothing is judged or rolled back.
          description: Run `tidegate doctor`. If it shows a leader, that scheduler is not being scraped.
      - alert: TidegateServerUnreachable
        expr: tidegate_server_up == 0 unless ignoring (cause) tidegate_server_trouble == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use {{ $labels.server }}."
          description: Start the server, or mend the way to it. The process's /readyz and its log give the error.
      - alert: TidegateRedisFull
        expr: max(tidegate_server_trouble{server="redis",cause="full"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Redis is full, so nothing is judged or rolled back.
          description: Raise `maxmemory`, or remove other programs' keys. Keep `maxmemory-policy noeviction`.
      - alert: TidegateRedisIsAReplica
        expr: max(tidegate_server_trouble{server="redis",cause="replica"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Redis is a read-only replica, so nothing is judged or rolled back.
          description: Point --redis at the primary or at its Sentinels, or promote this replica.
      - alert: TidegateRedisCannotSave
        expr: max(tidegate_server_trouble{server="redis",cause="disk"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Redis cannot save to its disk and refuses writes, so nothing is judged or rolled back.
          description: Free or mend that disk. Redis's log gives the error.
      - alert: TidegateRedisLacksReplicas
        expr: max(tidegate_server_trouble{server="redis",cause="few_replicas"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Redis has too few replicas in step and refuses writes, so nothing is judged or rolled back.
          description: Start its replicas, or lower `min-replicas-to-write`.
      - alert: TidegateRedisClusterDown
        expr: max(tidegate_server_trouble{server="redis",cause="cluster_down"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The Redis cluster is down, so nothing is judged or rolled back.
          description: Start the nodes that `redis-cli --cluster check` misses.
      - alert: TidegateRedisMoveIsStuck
        expr: max(tidegate_server_trouble{server="redis",cause="moving"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The Redis cluster is still moving Tidegate's keys, so nothing is judged or rolled back.
          description: If the resharding has stopped, finish it with `redis-cli --cluster fix`.
      - alert: TidegateJetStreamDiskFull
        expr: max(tidegate_server_trouble{server="nats",cause="disk"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: JetStream stores nothing, as once its disk has filled, so requests and events fail.
          description: NATS's log gives the error. Free or mend the disk, and then restart NATS.
      - alert: TidegateJetStreamAtItsLimit
        expr: max(tidegate_server_trouble{server="nats",cause="full"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: JetStream has used all the storage that it is allowed, so requests and events fail.
          description: Raise the account's `max_file` or the server's `max_file_store`. The process's /readyz says which.
      - alert: TidegateTooFewConsumers
        expr: max(tidegate_server_trouble{server="nats",cause="few_consumers"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A lane of jobs cannot start, since the NATS account allows too few consumers.
          description: Raise `max_consumers`. `tidegate doctor` gives the number needed.
      - alert: TidegateRequestStreamFull
        expr: max(tidegate_server_trouble{server="nats",cause="requests_full"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The request stream is full, and refuses every app's requests.
          description: See that a scheduler leads, or run `nats stream edit TIDEGATE_REQUESTS` with a higher --max-bytes.
      - alert: TidegatePoolHasNoWorker
        expr: max by (pool) (tidegate_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Pool {{ $labels.pool }} has no worker, so its jobs wait, rollbacks too."
          description: "Start one with `tidegate serve --role worker --pool {{ $labels.pool }}`."
      - alert: TidegateRollbackIsStuck
        expr: max(tidegate_rollouts{phase="RollingBack"}) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Traffic has been on its way back for 10 minutes.
          description: "`tidegate status` says which app waits, and for what."
      - alert: TidegateRouterUnhealthy
        expr: max(tidegate_unhealthy_routers) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A router fails its watch, which holds the rollouts there.
          description: "`tidegate locations` says which, and why."
      - alert: TidegateRolloutBlocked
        expr: max(tidegate_rollouts{phase="Blocked"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A rollout is blocked.
          description: "`tidegate status` says which, and what to do."
      - alert: TidegateDeadJobs
        expr: max(tidegate_dead_jobs) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: There are dead jobs.
          description: "`tidegate jobs list` gives each cause. Mend it, then replay or drop the job."
      - alert: TidegateQueueIsSlow
        expr: max by (pool, lane) (tidegate_queue_age_seconds) > 30 and on (pool) max by (pool) (tidegate_workers) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Jobs of lane {{ $labels.lane }} wait over 30 seconds for a worker of pool {{ $labels.pool }}."
          description: Add workers or raise --concurrency, unless `tidegate doctor` finds a router that is failing.
      - alert: TidegateChecksTakeTurns
        expr: max by (pool) (tidegate_checks_waiting) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Standing checks in pool {{ $labels.pool }} take turns, so a fault is noticed later."
          description: "Raise --concurrency, or start another worker with `tidegate serve --role worker --pool {{ $labels.pool }}`."
      - alert: TidegateJobsKeepFailing
        expr: sum(rate(tidegate_job_retries_total[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Jobs have been failing and being retried for 15 minutes.
          description: The workers' logs name the locations and the errors.
      - alert: TidegateLeaderKeepsChanging
        expr: sum(increase(tidegate_leader_terms_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: There were over 5 elections in 15 minutes.
          description: Look for a slow Redis or a starved scheduler. The line `not leading` in the schedulers' logs gives the cause.
      - alert: TidegateNotificationsDropped
        expr: sum by (destination) (increase(tidegate_notifications_total{outcome="dropped"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Notifications for {{ $labels.destination }} were given up."
          description: The line `notification dropped` in the workers' logs gives the cause. `tidegate events` still has the events.
      - alert: TidegateEventsPileUp
        expr: max(tidegate_events_owed) > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 1,000 events wait to be published, and so do answers and notifications.
          description: NATS refuses them or is slow, and the leader's /readyz says which. Mend that soon, since only so many are kept.
      - alert: TidegateEventsDropped
        expr: sum(increase(tidegate_events_dropped_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Events were dropped, since too many could not be published.
          description: "`tidegate doctor` says why. Each app that lost some gets an `events.dropped`, and its status and history are whole."
      - alert: TidegateRequestsLost
        expr: sum(increase(tidegate_requests_lost_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Requests left their stream before they were decided.
          description: They were purged, no scheduler led for a day, or Redis lost their decisions. Send again whatever has not taken effect, aborts first.
