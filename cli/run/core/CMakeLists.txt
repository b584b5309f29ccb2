nodelock_layer(guard PURE USES base)
