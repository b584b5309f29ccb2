nodelock_layer(inputs PURE USES report)
