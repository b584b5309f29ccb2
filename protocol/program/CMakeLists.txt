nodelock_layer(program USES os)
