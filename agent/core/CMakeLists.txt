nodelock_layer(core PURE HOT USES base)
