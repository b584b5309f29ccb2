nodelock_layer(wire PURE HOT USES base)
