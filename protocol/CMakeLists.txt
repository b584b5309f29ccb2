add_library(protocol STATIC
  client/client.cpp program/config_file.cpp client/connection.cpp wire/decode.cpp base/duration.cpp wire/encode.cpp wire/frame.cpp program/log.cpp
  base/messages.cpp program/options.cpp base/phrases.cpp os/system.cpp base/text.cpp)
target_compile_definitions(protocol PUBLIC MSGPACK_NO_BOOST NODELOCK_VERSION="${PROJECT_VERSION}")
target_precompile_headers(protocol PRIVATE
  <algorithm> <array> <chrono> <deque> <filesystem> <functional> <map> <memory> <optional> <set>
  <span> <string> <unordered_map> <variant> <vector>)
set_source_files_properties(base/text.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
