nodelock_layer(gateway USES etcd http)
