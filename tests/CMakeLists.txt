# Preloaded into the agent by the tests that need a disk to fail.
add_library(faulty_sync MODULE e2e/faulty_sync.cpp)
set_target_properties(faulty_sync PROPERTIES
  COMPILE_OPTIONS "" LINK_OPTIONS "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_library(sim STATIC sim/checker.cpp sim/disk.cpp sim/simulation.cpp sim/workload.cpp)
nodelock_target(sim local)
add_executable(nodelock-sim sim/main.cpp)
nodelock_target(nodelock-sim sim)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.cpp)
add_executable(nodelock-unit ${unit_tests})
nodelock_target(nodelock-unit sim)

# tests/fuzz/run links these with libFuzzer. Here they only get the warnings and the linter.
add_library(fuzzers OBJECT fuzz/duration_fuzz.cpp fuzz/request_fuzz.cpp)
nodelock_target(fuzzers wire)

add_executable(nodelock-load bench/load.cpp)
nodelock_target(nodelock-load wire program)
set_target_properties(fuzzers PROPERTIES UNITY_BUILD OFF)
set_source_files_properties(unit/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
