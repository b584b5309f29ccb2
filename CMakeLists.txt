cmake_minimum_required(VERSION 3.25)
project(nodelock VERSION 0.1.0 LANGUAGES CXX)

option(BUILD_TESTING "Build the tests" ON)
option(NODELOCK_WERROR "Treat warnings as errors" OFF)
option(NODELOCK_SANITIZE "Build with ASan and UBSan" OFF)
option(NODELOCK_STATIC_CLI "Link nodelock statically, which halves its start-up time" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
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
  target_precompile_headers(${name} REUSE_FROM protocol)
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

add_subdirectory(protocol)
add_subdirectory(agent)
add_subdirectory(cli)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
