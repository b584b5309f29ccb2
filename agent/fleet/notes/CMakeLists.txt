nodelock_layer(notes PURE USES fleet_store)
