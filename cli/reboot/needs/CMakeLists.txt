nodelock_layer(needs PURE USES inputs)
