nodelock_layer(reboot USES reboot_commands PROGRAM nodelock-reboot INSTALL ${CMAKE_INSTALL_BINDIR})
