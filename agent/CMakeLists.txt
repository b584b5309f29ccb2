pkg_check_modules(libuv REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)

add_library(core STATIC
  core/decision.cpp core/lister.cpp core/lock.cpp core/queue.cpp core/requests.cpp core/rules.cpp
  core/tally.cpp core/view.cpp)
nodelock_target(core protocol)

add_library(server STATIC
  server/daemon.cpp server/event_log.cpp server/listener.cpp server/loop.cpp server/peer.cpp
  server/server.cpp)
nodelock_target(server core PkgConfig::libuv PkgConfig::libsystemd)

add_library(local STATIC
  local/bindings.cpp local/store/database.cpp local/dispatch.cpp local/store/history.cpp local/store/history_rows.cpp
  local/ledger.cpp local/local_backend.cpp local/recovery.cpp local/store/reserve.cpp local/store/schema.cpp
  local/store/store.cpp local/table.cpp local/timekeeper.cpp local/store/wal_writer.cpp)
nodelock_target(local server PkgConfig::sqlite)

add_executable(nodelockd local/linux_host.cpp local/main.cpp)
nodelock_target(nodelockd local)
if(NODELOCK_STATIC AND NOT NODELOCK_SANITIZE)
  # The shared library would be a fifth of the idle agent's resident memory.
  target_link_options(nodelockd PRIVATE -static-libstdc++ -static-libgcc)
endif()
install(TARGETS nodelockd DESTINATION ${CMAKE_INSTALL_SBINDIR})

pkg_check_modules(web REQUIRED IMPORTED_TARGET libcurl>=7.85 libcrypto)
add_executable(nodelock-fleetd
  fleet/draft.cpp fleet/etcd/etcd.cpp fleet/fleet_backend.cpp fleet/fleet_clock.cpp fleet/etcd/gateway.cpp
  fleet/etcd/http.cpp fleet/main.cpp fleet/presence.cpp fleet/record.cpp fleet/session.cpp
  fleet/survey.cpp fleet/swap.cpp)
nodelock_target(nodelock-fleetd server PkgConfig::web)
install(TARGETS nodelock-fleetd DESTINATION ${CMAKE_INSTALL_SBINDIR})
