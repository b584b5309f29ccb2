nodelock_layer(os USES base)
