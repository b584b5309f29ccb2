nodelock_layer(stop_schedule PURE USES base)
