nodelock_layer(rest USES kubernetes http)
