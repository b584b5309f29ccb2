nodelock_layer(reboot_settings USES planner slot_flags client)
