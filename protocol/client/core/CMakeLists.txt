nodelock_layer(client_core PURE USES base)
