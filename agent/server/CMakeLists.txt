pkg_check_modules(libuv REQUIRED IMPORTED_TARGET GLOBAL libuv)
nodelock_layer(server USES core wire program LIBRARIES PkgConfig::libuv PkgConfig::libsystemd)
