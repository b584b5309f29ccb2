nodelock_layer(reboot USES rollout LIBRARIES PkgConfig::libsystemd
               PROGRAM nodelock-reboot INSTALL ${CMAKE_INSTALL_BINDIR})
