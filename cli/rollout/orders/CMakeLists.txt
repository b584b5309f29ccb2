nodelock_layer(orders PURE USES nodes)
