nodelock_layer(etcd PURE USES record)
