# Example alerts on the worker's metrics. They assume that the scrape job is named slipway.
groups:
  - name: slipway
    rules:
      - alert: SlipwayHasNoWorker
        expr: absent(up{job="slipway"} == 1)
        for: 5m
        annotations:
          summary: No Slipway worker is up, so no drift is repaired.
      - alert: SlipwayClusterDegraded
        expr: max by (cluster) (slipway_cluster_phase{phase="Degraded"}) == 1
        for: 15m
        annotations:
          summary: "{{ $labels.cluster }} is Degraded; `slipway status {{ $labels.cluster }}` says why."
      # A pause holds up all work but a deletion.
      - alert: SlipwayClusterStuck
        expr: >-
          max by (cluster, phase) (slipway_cluster_phase{phase=~"Provisioning|Importing|Updating|Waking"} unless on (cluster) slipway_cluster_paused == 1) == 1
          or max by (cluster, phase) (slipway_cluster_phase{phase="Deleting"}) == 1
        for: 90m
        annotations:
          summary: "{{ $labels.cluster }} has been {{ $labels.phase }} for 90 minutes."
      # An upgrade replaces every node, once for each minor version.
      - alert: SlipwayClusterStuck
        expr: max by (cluster, phase) (slipway_cluster_phase{phase="Upgrading"} unless on (cluster) slipway_cluster_paused == 1) == 1
        for: 6h
        annotations:
          summary: "{{ $labels.cluster }} has been {{ $labels.phase }} for 6 hours."
      # Temporal waits up to 10 minutes between the tries of a task.
      - alert: SlipwayWorkflowTasksFail
        expr: sum by (workflow_type) (increase(temporal_workflow_task_execution_failed_total{job="slipway"}[30m])) > 1
        for: 5m
        annotations:
          summary: Tasks of {{ $labels.workflow_type }} keep failing, so a workflow is stalled; the worker's log names it and says why.
      - alert: SlipwayDriftKeepsComing
        expr: sum by (cluster, addon) (increase(slipway_drift_total[1h])) > 10
        annotations:
          summary: Something keeps changing {{ $labels.addon }} on {{ $labels.cluster }}; `slipway events` names it.
      - alert: SlipwayRepairsAreSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(slipway_repair_seconds_bucket[30m]))) > 5
        for: 30m
        annotations:
          summary: One repair in a hundred takes more than 5 s.
      - alert: SlipwayIsThrottled
        expr: sum by (service) (rate(slipway_aws_throttles_total[15m])) / sum by (service) (rate(slipway_aws_calls_total[15m])) > 0.05
        for: 15m
        annotations:
          summary: AWS throttles more than 5% of the calls to {{ $labels.service }}.
      - alert: SlipwayNodeImageIsOld
        expr: max by (cluster, nodes) (slipway_node_image_age_seconds) > 60 * 86400
        annotations:
          summary: "{{ $labels.nodes }} of {{ $labels.cluster }} has an image that is over 60 days old; `slipway upgrade {{ $labels.cluster }} --node-image` moves it."
      - alert: SlipwayRolloutIsStopped
        expr: max by (rollout, phase) (slipway_rollout_phase{phase=~"Halted|Terminated"}) == 1
        for: 15m
        annotations:
          summary: "The rollout {{ $labels.rollout }} is {{ $labels.phase }}; `slipway rollout status {{ $labels.rollout }}` says why."
      - alert: SlipwayNotificationsFail
        expr: sum by (target) (increase(slipway_notifications_total{delivered="false"}[30m])) > 5
        annotations:
          summary: The webhook {{ $labels.target }} does not take notifications.
