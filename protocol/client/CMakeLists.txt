nodelock_layer(client USES wire os)
