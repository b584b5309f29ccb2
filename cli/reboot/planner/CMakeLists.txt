find_library(cctz cctz REQUIRED)
nodelock_layer(planner PURE USES base LIBRARIES ${cctz})
