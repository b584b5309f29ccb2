nodelock_layer(driver PURE USES planner)
