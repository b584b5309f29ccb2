cmake_minimum_required(VERSION 3.22)
project(nodelock VERSION 0.4.0 LANGUAGES CXX)

option(BUILD_TESTING "Build the tests" ON)
option(NODELOCK_WERROR "Treat warnings as errors" OFF)
option(NODELOCK_SANITIZE "Build with ASan and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # -O2 takes a third longer to compile, so only the HOT units get it.
  set(CMAKE_CXX_FLAGS_RELEASE "-O1")
else()
  # New versions of clang refuse a header that was precompiled at another level.
  set(CMAKE_CXX_FLAGS_RELEASE "-O2")
endif()
option(CMAKE_UNITY_BUILD "Compile each unit as one file; OFF rebuilds less after an edit" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
include(GNUInstallDirs)

# Designated initialisers that leave the other fields at their defaults are the house style.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    -fPIE -ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections -Wl,--as-needed)
if(NODELOCK_WERROR)
  # New versions of GCC do not use the precompiled headers at -O2, and warn of that.
  add_compile_options(-Werror -Wno-error=invalid-pch)
endif()
if(NODELOCK_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,vptr -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  # Static, as it always is with clang, so that the runtime still comes first when a test preloads
  # libfaketime.
  add_link_options(-fsanitize=address,undefined,vptr
                   "$<$<CXX_COMPILER_ID:GNU>:-static-libasan;-static-libubsan>")
endif()
include_directories(${PROJECT_SOURCE_DIR})

include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -fPIE)
set(CMAKE_REQUIRED_LINK_OPTIONS -static-pie)
check_cxx_source_compiles("#include <string>\nint main() { return std::stoi(\"0\"); }" has_static_libraries)
option(NODELOCK_STATIC "Link nodelock, and the C++ library of nodelockd, statically" ${has_static_libraries})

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

# Makes a library, or a PROGRAM, of the layers in some FOLDERS. They are compiled as one file, so that
# their templates are instantiated once. The benchmark depends on the HOT units.
function(nodelock_unit unit)
  cmake_parse_arguments(PARSE_ARGV 1 unit "HOT;PROGRAM" "" FOLDERS)
  if(unit_PROGRAM)
    add_executable(${unit})
  else()
    add_library(${unit} STATIC)
  endif()
  nodelock_target(${unit})
  if(unit_HOT)
    target_compile_options(${unit} PRIVATE $<$<CONFIG:Release>:-O2>)
  endif()
  foreach(folder ${unit_FOLDERS})
    add_subdirectory(${folder})
  endforeach()
endfunction()

# Adds the sources of the calling folder to its unit. The folder may include the layers that it USES,
# and what those use. A PURE layer does no I/O. tests/layers reads these calls, and checks both rules.
# If the unit is a library, the folder's main.cpp becomes the PROGRAM.
function(nodelock_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer PURE "PROGRAM;INSTALL" "USES;LIBRARIES")
  set_property(GLOBAL PROPERTY unit_of_${name} ${unit})
  foreach(used ${layer_USES})
    get_property(used_unit GLOBAL PROPERTY unit_of_${used})
    list(APPEND layer_LIBRARIES ${used_unit})
  endforeach()
  list(REMOVE_ITEM layer_LIBRARIES ${unit})
  target_link_libraries(${unit} PUBLIC ${layer_LIBRARIES})

  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  if(layer_PROGRAM AND NOT unit_PROGRAM)
    list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
    add_executable(${layer_PROGRAM} main.cpp)
    nodelock_target(${layer_PROGRAM} ${unit})
  endif()
  target_sources(${unit} PRIVATE ${sources})
  if(layer_PROGRAM)
    install(TARGETS ${layer_PROGRAM} DESTINATION ${layer_INSTALL})
  endif()
endfunction()

nodelock_unit(base HOT FOLDERS protocol/base protocol/os)
nodelock_unit(wire HOT FOLDERS protocol/wire protocol/client/core protocol/client)
nodelock_unit(program HOT FOLDERS protocol/program)
nodelock_unit(agent HOT FOLDERS agent/core agent/server)
nodelock_unit(local HOT FOLDERS agent/local/store agent/local)
nodelock_unit(fleet FOLDERS agent/fleet/time agent/fleet/record agent/fleet/store
                            agent/fleet/notes agent/fleet/core agent/fleet/etcd
                            agent/fleet/http agent/fleet/etcd/gateway)
nodelock_unit(kubernetes FOLDERS agent/fleet/kubernetes agent/fleet/kubernetes/rest agent/fleet)
nodelock_unit(cli FOLDERS cli/common cli/run/core)
nodelock_unit(rollout FOLDERS cli/rollout/calendar cli/rollout/nodes cli/rollout/orders
                              cli/rollout/slots cli/rollout/report
                              cli/rollout/board cli/rollout/flags cli/fleetlock/core)
nodelock_unit(nodelock PROGRAM FOLDERS cli/run cli/verbs)
nodelock_unit(nodelock-fleetlock PROGRAM FOLDERS cli/fleetlock)
nodelock_unit(coordinator FOLDERS cli/reboot/inputs cli/reboot/needs cli/reboot/conditions
                                  cli/reboot/attempt cli/reboot/planner cli/reboot/driver
                                  cli/reboot/settings cli/reboot/service)
nodelock_unit(nodelock-reboot PROGRAM FOLDERS cli/reboot/commands cli/reboot)

add_subdirectory(packaging)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
