nodelock_layer(conditions PURE USES needs)
