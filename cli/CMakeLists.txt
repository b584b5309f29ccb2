add_library(client STATIC keeper.cpp output.cpp signals.cpp spawn.cpp)
nodelock_target(client protocol)

add_executable(nodelock
  acquire.cpp ancestry.cpp claim.cpp history.cpp invocation.cpp keep_alive.cpp list.cpp main.cpp
  metrics.cpp ping.cpp release.cpp renew.cpp resume.cpp status.cpp ttl.cpp verbs.cpp wait.cpp
  watch.cpp run/descendants.cpp run/guardian.cpp run/run.cpp)
nodelock_target(nodelock client)
if(NODELOCK_STATIC AND NOT NODELOCK_SANITIZE)
  target_link_options(nodelock PRIVATE -static-pie)
endif()
install(TARGETS nodelock DESTINATION ${CMAKE_INSTALL_BINDIR})

find_library(cctz cctz REQUIRED)
add_executable(nodelock-reboot
  reboot/calendar.cpp reboot/conditions.cpp reboot/coordinator.cpp reboot/hooks.cpp
  reboot/inhibitors.cpp reboot/locks.cpp reboot/main.cpp reboot/report.cpp reboot/runner.cpp
  reboot/settings.cpp reboot/state.cpp)
nodelock_target(nodelock-reboot client ${cctz} PkgConfig::libsystemd)
install(TARGETS nodelock-reboot DESTINATION ${CMAKE_INSTALL_BINDIR})
