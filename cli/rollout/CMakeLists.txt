nodelock_layer(rollout PURE USES base)
