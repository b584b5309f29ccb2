# Alert rules for Prometheus, on the output of 'nodelock-reboot metrics'.
groups:
  - name: nodelock-reboot
    rules:
      - alert: NodelockRebootOverdue
        # A monthly window may keep a node waiting for five weeks.
        expr: >-
          time() - nodelock_reboot_needed_since_timestamp_seconds > 8 * 86400
          unless ignoring (cause) nodelock_reboot_cause{cause="window"}
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has needed a reboot for more than eight days."

      - alert: NodelockRebootNeedsAPerson
        expr: nodelock_reboot_state{state=~"failed|halted"} == 1
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is {{ $labels.state }}. Run 'nodelock-reboot status' there."

      - alert: NodelockRebootNotRunning
        expr: nodelock_reboot_coordinator_running == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "No reboot coordinator is running on {{ $labels.instance }}."

  # These need the output of 'nodelock-reboot metrics --all', from at least two nodes. A node that
  # is dead cannot report on itself.
  - name: nodelock-fleet
    rules:
      - alert: NodelockNodeLost
        expr: max by (group) (nodelock_reboot_fleet_nodes{state="lost"}) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "A node of {{ $labels.group }} is lost. Run 'nodelock-reboot status --all'."

      - alert: NodelockGroupHalted
        expr: max(nodelock_reboot_fleet_halted_locks) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "A group is halted. Run 'nodelock-reboot status --all'."

      - alert: NodelockStoreAway
        expr: max(nodelock_reboot_fleet_up) == 0
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "The fleet's store does not answer, so no node can reboot."
