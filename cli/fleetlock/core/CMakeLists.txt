nodelock_layer(fleetlock_core PURE USES report)
