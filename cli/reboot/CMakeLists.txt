nodelock_layer(reboot USES common planner LIBRARIES PkgConfig::libsystemd
               PROGRAM nodelock-reboot INSTALL ${CMAKE_INSTALL_BINDIR})
