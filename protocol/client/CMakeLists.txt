nodelock_layer(client USES client_core wire os)
