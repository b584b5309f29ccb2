rule_files: [../../packaging/kubernetes/chart/alerts.yml]
evaluation_interval: 5m
tests:
  - interval: 5m
    input_series:
      - series: nodelock_reboot_needed_since_timestamp_seconds{instance="a"}
        values: 0x2400
      - series: nodelock_reboot_state{instance="a", state="failed"}
        values: 0 1 0 0 1 1 1 1 1 0
      - series: nodelock_reboot_state{instance="a", state="deferred"}
        values: 1x10
      - series: nodelock_reboot_coordinator_running{instance="a"}
        values: 1 0x10
      - series: nodelock_reboot_fleet_nodes{instance="a", group="db", state="lost"}
        values: 0 0 1 1 1
      - series: nodelock_reboot_fleet_nodes{instance="b", group="db", state="lost"}
        values: 0 0 1 1 1
      - series: nodelock_reboot_fleet_nodes{instance="a", group="web", state="idle"}
        values: 3x4
      - series: nodelock_reboot_fleet_halted_locks{instance="a"}
        values: 0 0 1 1 1
      - series: nodelock_reboot_needed_since_timestamp_seconds{instance="monthly"}
        values: 0x2400
      - series: nodelock_reboot_cause{instance="monthly", cause="window"}
        values: 1x2400
      - series: nodelock_reboot_fleet_up{instance="a"}
        values: 1 0x10
    alert_rule_test:
      - {alertname: NodelockStoreAway, eval_time: 15m}
      - alertname: NodelockStoreAway
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The fleet's store does not answer, so no node can reboot."}
      - {alertname: NodelockNodeLost, eval_time: 10m}
      - alertname: NodelockNodeLost
        eval_time: 15m
        exp_alerts:
          - exp_labels: {group: db, severity: critical}
            exp_annotations: {summary: A node of db is lost. Run 'nodelock-reboot status --all'.}
      - {alertname: NodelockGroupHalted, eval_time: 10m}
      - alertname: NodelockGroupHalted
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: A group is halted. Run 'nodelock-reboot status --all'.}
      - {alertname: NodelockRebootOverdue, eval_time: 7d}
      - alertname: NodelockRebootOverdue
        eval_time: 8d1h
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: a has needed a reboot for more than eight days.}
      - {alertname: NodelockRebootNeedsAPerson, eval_time: 25m}
      - alertname: NodelockRebootNeedsAPerson
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: a, state: failed, severity: critical}
            exp_annotations: {summary: a is failed. Run 'nodelock-reboot status' there.}
      - {alertname: NodelockRebootNotRunning, eval_time: 30m}
      - alertname: NodelockRebootNotRunning
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: No reboot coordinator is running on a.}
