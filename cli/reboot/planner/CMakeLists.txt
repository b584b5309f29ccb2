nodelock_layer(planner PURE USES report)
