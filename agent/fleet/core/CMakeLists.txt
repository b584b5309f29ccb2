nodelock_layer(fleet_core PURE USES notes)
