set(NODELOCK_UNIT_DIR lib/systemd/system CACHE STRING "Where system units go")
set(data ${CMAKE_INSTALL_DATADIR})

# `cmake --install --prefix` may choose the prefix late, so whatever depends on it is done then.
configure_file(install.cmake.in install.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/install.cmake)

configure_file(../cli/fleet/nodelock-fleet ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/nodelock-fleet COPYONLY)
install(PROGRAMS ../cli/fleet/nodelock-fleet DESTINATION ${CMAKE_INSTALL_SBINDIR})
install(FILES systemd/nodelock.conf systemd/nodelock-fleet.conf DESTINATION lib/sysusers.d)
foreach(program nodelock nodelock-reboot)
  install(FILES completions/nodelock.bash
          DESTINATION ${data}/bash-completion/completions RENAME ${program})
  install(FILES completions/nodelock.fish
          DESTINATION ${data}/fish/vendor_completions.d RENAME ${program}.fish)
endforeach()
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS)
install(FILES kubernetes/chart/alerts.yml DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
install(FILES ../README.md ../ARCHITECTURE.md ../CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
foreach(section 1 7 8)
  file(GLOB pages CONFIGURE_DEPENDS ../man/*.${section})
  install(FILES ${pages} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()
