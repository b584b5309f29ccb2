nodelock_layer(fleet USES gateway rest
               PROGRAM nodelock-fleetd INSTALL ${CMAKE_INSTALL_SBINDIR})
