# Preloaded into an agent by the tests that need a disk to fail, or a lookup to hang.
foreach(fault faulty_sync slow_lookup)
  add_library(${fault} MODULE e2e/${fault}.cpp)
  set_target_properties(${fault} PROPERTIES
    COMPILE_OPTIONS "" LINK_OPTIONS "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()

add_library(seeds STATIC sim/seeds.cpp)
nodelock_target(seeds program)

# Makes the library sim_FOLDER of sim/FOLDER, and a program of its main.cpp.
function(nodelock_simulation folder program)
  file(GLOB sources CONFIGURE_DEPENDS sim/${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(sim_${folder} STATIC ${sources})
  nodelock_target(sim_${folder} seeds ${ARGN})
  add_executable(${program} sim/${folder}/main.cpp)
  nodelock_target(${program} sim_${folder})
endfunction()

nodelock_simulation(local nodelock-sim local)
file(GLOB fake_machine CONFIGURE_DEPENDS sim/machine/*.cpp)
add_library(sim_machine STATIC ${fake_machine})
nodelock_target(sim_machine coordinator agent)
nodelock_simulation(reboot nodelock-sim-reboot sim_machine)
nodelock_simulation(fleet nodelock-sim-fleet kubernetes)
file(GLOB rollout_simulation CONFIGURE_DEPENDS sim/rollout/*.cpp)
add_executable(nodelock-sim-rollout ${rollout_simulation})
nodelock_target(nodelock-sim-rollout sim_fleet sim_machine)
add_executable(nodelock-api-check sim/api_check.cpp)
nodelock_target(nodelock-api-check sim_fleet)
add_executable(nodelock-model-check sim/model_check.cpp)
nodelock_target(nodelock-model-check sim_fleet)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.cpp)
add_executable(nodelock-unit ${unit_tests})
nodelock_target(nodelock-unit sim_local fleet coordinator)

file(GLOB scenarios CONFIGURE_DEPENDS scenarios/*.cpp)
add_executable(nodelock-scenarios ${scenarios})
nodelock_target(nodelock-scenarios sim_machine)

# tests/fuzz/run links these with libFuzzer. Here they only get the warnings and the linter.
add_library(fuzzers OBJECT fuzz/duration_fuzz.cpp fuzz/fleetlock_fuzz.cpp fuzz/request_fuzz.cpp)
nodelock_target(fuzzers wire)

add_executable(nodelock-load bench/load.cpp)
nodelock_target(nodelock-load wire program)
set_target_properties(fuzzers PROPERTIES UNITY_BUILD OFF)
set_source_files_properties(unit/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
