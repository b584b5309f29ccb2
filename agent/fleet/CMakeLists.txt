nodelock_layer(fleet USES fleet_core gateway
               PROGRAM nodelock-fleetd INSTALL ${CMAKE_INSTALL_SBINDIR})
