nodelock_layer(slot_flags USES rollout program)
