nodelock_layer(planner PURE USES attempt)
