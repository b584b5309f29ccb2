// The FleetLock protocol: from an HTTP request to a call, and from its outcome to a response. No
// I/O.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "cli/rollout/nodes/groups.h"

namespace nodelock::fleetlock {

constexpr std::size_t most_body_bytes = 4096;

struct HttpRequest {
  std::string method;
  std::string path;
  std::optional<std::string> protocol_header;
  std::string body;
};

struct HttpResponse {
  unsigned status = 200;
  std::string body = "{}\n";
};

/// A valid request of one node.
struct Call {
  enum class Kind : std::uint8_t { pre_reboot, steady_state };

  Kind kind = Kind::pre_reboot;
  std::string id;
  rollout::Group group;
};

/// Clients keep a counter for each `kind`, so only a few kinds are used.
HttpResponse refusal(unsigned status, const char* kind, std::string_view value);
HttpResponse too_large();

/// Gives a valid request to `serve`, and refuses any other.
HttpResponse handle(const HttpRequest& request, const std::vector<rollout::Group>& groups,
                    const std::function<HttpResponse(const Call&)>& serve);

bool is_group_name(std::string_view name);

}  // namespace nodelock::fleetlock
