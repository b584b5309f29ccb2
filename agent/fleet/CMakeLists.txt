nodelock_layer(fleet USES gateway
               PROGRAM nodelock-fleetd INSTALL ${CMAKE_INSTALL_SBINDIR})
