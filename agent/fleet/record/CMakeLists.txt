nodelock_layer(record PURE USES fleet_time)
