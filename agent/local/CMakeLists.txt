nodelock_layer(local USES server store
               PROGRAM nodelockd INSTALL ${CMAKE_INSTALL_SBINDIR})
if(NODELOCK_STATIC AND NOT NODELOCK_SANITIZE)
  # The shared library would be a fifth of the idle agent's resident memory.
  target_link_options(nodelockd PRIVATE -static-libstdc++ -static-libgcc)
endif()
