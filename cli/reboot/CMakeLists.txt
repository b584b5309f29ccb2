find_library(cctz cctz REQUIRED)
nodelock_layer(reboot USES common LIBRARIES ${cctz} PkgConfig::libsystemd
               PROGRAM nodelock-reboot INSTALL ${CMAKE_INSTALL_BINDIR})
