nodelock_layer(nodes PURE USES calendar)
