find_library(cctz cctz REQUIRED)
nodelock_layer(rollout PURE USES client_core LIBRARIES ${cctz})
