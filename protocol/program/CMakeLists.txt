nodelock_layer(program HOT USES os)
