find_library(cctz cctz REQUIRED)
nodelock_layer(calendar PURE USES base LIBRARIES ${cctz})
