nodelock_layer(reboot_service USES driver reboot_settings board common LIBRARIES PkgConfig::libsystemd)
