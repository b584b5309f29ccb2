nodelock_layer(rollout USES common planner)
