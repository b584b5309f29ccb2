find_library(cctz cctz REQUIRED)
nodelock_layer(planner PURE USES rollout LIBRARIES ${cctz})
