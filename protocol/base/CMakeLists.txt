nodelock_layer(base PURE)
target_compile_definitions(base PUBLIC NODELOCK_VERSION="${PROJECT_VERSION}" MSGPACK_NO_BOOST)
target_precompile_headers(base PRIVATE
  <algorithm> <array> <chrono> <deque> <filesystem> <functional> <map> <memory> <optional> <set>
  <span> <string> <unordered_map> <variant> <vector>)
set_source_files_properties(text.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
