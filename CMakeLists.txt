cmake_minimum_required(VERSION 3.25)
project(nodelock VERSION 0.2.0 LANGUAGES CXX)

option(BUILD_TESTING "Build the tests" ON)
option(NODELOCK_WERROR "Treat warnings as errors" OFF)
option(NODELOCK_SANITIZE "Build with ASan and UBSan" OFF)
option(NODELOCK_STATIC "Link nodelock, and the C++ library of nodelockd, statically" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# -O2 takes a third longer to compile, so only the HOT layers get it.
set(CMAKE_CXX_FLAGS_RELEASE "-O1")
# Each layer is compiled as one file, so that its templates are instantiated once.
option(CMAKE_UNITY_BUILD "Compile each layer as one file" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
include(GNUInstallDirs)

# Designated initialisers that leave the other fields at their defaults are the house style.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    -fPIE -ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections -Wl,--as-needed)
if(NODELOCK_WERROR)
  add_compile_options(-Werror)
endif()
if(NODELOCK_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  # Static, so that the runtime still comes first when a test preloads libfaketime.
  add_link_options(-fsanitize=address,undefined -static-libasan -static-libubsan)
endif()
include_directories(${PROJECT_SOURCE_DIR})

find_package(PkgConfig REQUIRED)
pkg_check_modules(libsystemd REQUIRED IMPORTED_TARGET libsystemd)
foreach(header CLI/App.hpp fmt/core.h msgpack.hpp nlohmann/json.hpp)
  string(MAKE_C_IDENTIFIER ${header} found)
  find_path(${found} ${header} REQUIRED)
  include_directories(SYSTEM ${${found}})
endforeach()

# The standard headers are most of the compile time, so every target shares one compiled copy.
function(nodelock_target name)
  if(NOT name STREQUAL base)
    target_precompile_headers(${name} REUSE_FROM base)
  endif()
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

# Makes a library of the sources in the calling folder, or a PROGRAM. If tests need the code of a
# program, LINKED_BY_TESTS makes a library of all but its main.cpp.
# The folder may include the layers that it USES, and what those use. A PURE layer does no I/O.
# tests/layers reads these calls, and checks both rules. The benchmark depends on the HOT layers.
function(nodelock_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "PURE;HOT;LINKED_BY_TESTS" "PROGRAM;INSTALL" "USES;LIBRARIES")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  set(libraries ${layer_USES} ${layer_LIBRARIES})
  if(NOT layer_PROGRAM OR layer_LINKED_BY_TESTS)
    list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
    add_library(${name} STATIC ${sources})
    nodelock_target(${name} ${libraries})
    if(layer_HOT)
      target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O2>)
    endif()
    set(sources main.cpp)
    set(libraries ${name})
  endif()
  if(layer_PROGRAM)
    add_executable(${layer_PROGRAM} ${sources})
    nodelock_target(${layer_PROGRAM} ${libraries})
    install(TARGETS ${layer_PROGRAM} DESTINATION ${layer_INSTALL})
  endif()
endfunction()

foreach(layer
    protocol/base protocol/os protocol/wire protocol/client protocol/program
    agent/core agent/server agent/local/store agent/local
    agent/fleet/time agent/fleet/record agent/fleet/core agent/fleet/http
    agent/fleet/etcd agent/fleet/etcd/gateway agent/fleet
    cli/common cli/run/core cli/run cli/verbs
    cli/rollout cli/rollout/board cli/rollout/flags cli/fleetlock
    cli/reboot/planner cli/reboot/settings cli/reboot/service cli/reboot/commands cli/reboot)
  add_subdirectory(${layer})
endforeach()
add_subdirectory(packaging)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
