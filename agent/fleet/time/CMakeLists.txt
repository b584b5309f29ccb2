nodelock_layer(fleet_time PURE USES core)
