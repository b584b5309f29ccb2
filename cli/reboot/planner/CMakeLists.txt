nodelock_layer(planner PURE USES rollout)
