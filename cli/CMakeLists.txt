add_library(client STATIC common/keeper.cpp common/output.cpp common/signals.cpp common/spawn.cpp)
nodelock_target(client protocol)

add_executable(nodelock
  verbs/acquire.cpp verbs/ancestry.cpp verbs/claim.cpp verbs/history.cpp common/invocation.cpp verbs/keep_alive.cpp verbs/list.cpp verbs/main.cpp
  verbs/metrics.cpp verbs/ping.cpp verbs/release.cpp verbs/renew.cpp verbs/resume.cpp verbs/status.cpp verbs/ttl.cpp verbs/verbs.cpp verbs/wait.cpp
  verbs/watch.cpp run/descendants.cpp run/guardian.cpp verbs/run.cpp)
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
