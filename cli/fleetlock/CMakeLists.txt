pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET GLOBAL libmicrohttpd)
nodelock_layer(fleetlock USES fleetlock_core slot_flags common
               LIBRARIES PkgConfig::microhttpd PkgConfig::libsystemd
               PROGRAM nodelock-fleetlock INSTALL ${CMAKE_INSTALL_SBINDIR})
