nodelock_layer(fleet_store PURE USES record)
