nodelock_layer(etcd PURE USES fleet_core)
