nodelock_layer(slots PURE USES orders client_core)
