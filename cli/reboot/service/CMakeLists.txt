nodelock_layer(reboot_service USES reboot_settings board common LIBRARIES PkgConfig::libsystemd)
