nodelock_layer(common USES client program)
