nodelock_layer(attempt PURE USES conditions)
