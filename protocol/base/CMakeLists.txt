nodelock_layer(base PURE)
target_compile_definitions(base PUBLIC NODELOCK_VERSION="${PROJECT_VERSION}" MSGPACK_NO_BOOST)
# Nothing formats a floating-point number, and the code for that is half of fmt.
target_compile_definitions(base PUBLIC FMT_USE_FLOAT=0 FMT_USE_DOUBLE=0 FMT_USE_LONG_DOUBLE=0)
target_precompile_headers(base PRIVATE
  <algorithm> <array> <chrono> <deque> <filesystem> <functional> <list> <map> <memory> <optional>
  <set> <span> <string> <unordered_map> <variant> <vector> ${CMAKE_CURRENT_SOURCE_DIR}/failure.h)
# text.cpp has its own settings for fmt, and only some programs need the JSON library.
set_source_files_properties(text.cpp json.cpp TARGET_DIRECTORY base
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
