// The paths and the JSON of the API server.
#pragma once

#include "agent/fleet/kubernetes/api.h"

namespace nodelock::fleet::kube {

struct Message {
  const char* method = "GET";
  std::string path;
  std::string body;
};

Message message_for(const Query& query, const std::string& name_space);

/// A body that cannot be read counts as no answer.
Reply reply_in(int status, std::string_view body);
/// Reads one line of a watch.
Reply event_in(std::string_view line);

}  // namespace nodelock::fleet::kube
