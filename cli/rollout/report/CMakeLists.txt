nodelock_layer(report PURE USES slots)
