add_library(protocol STATIC
  client.cpp config_file.cpp connection.cpp decode.cpp duration.cpp encode.cpp frame.cpp log.cpp
  messages.cpp options.cpp phrases.cpp system.cpp text.cpp)
target_compile_definitions(protocol PUBLIC MSGPACK_NO_BOOST NODELOCK_VERSION="${PROJECT_VERSION}")
target_precompile_headers(protocol PRIVATE
  <algorithm> <array> <chrono> <deque> <filesystem> <functional> <map> <memory> <optional> <set>
  <span> <string> <unordered_map> <variant> <vector>)
set_source_files_properties(text.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
