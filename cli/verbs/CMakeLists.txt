nodelock_layer(verbs USES common run PROGRAM nodelock INSTALL ${CMAKE_INSTALL_BINDIR})
if(NODELOCK_STATIC AND NOT NODELOCK_SANITIZE)
  target_link_options(nodelock PRIVATE -static-pie)
endif()
