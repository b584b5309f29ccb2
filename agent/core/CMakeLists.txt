nodelock_layer(core PURE USES base)
