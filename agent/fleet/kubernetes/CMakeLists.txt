nodelock_layer(kubernetes PURE USES fleet_core)
