nodelock_layer(slot_flags USES report program)
