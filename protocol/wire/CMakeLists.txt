nodelock_layer(wire PURE USES base)
