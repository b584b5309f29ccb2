nodelock_layer(fleet USES server etcd PROGRAM nodelock-fleetd INSTALL ${CMAKE_INSTALL_SBINDIR})
