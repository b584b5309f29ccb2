// The bodies of etcd's v3 JSON gateway, written and read in this one place: it ignores a field
// that it does not know, so a misspelt comparison would make a write unconditional.
#pragma once

#include <string>
#include <string_view>

#include "agent/fleet/etcd/kv.h"

namespace nodelock::fleet::gateway {

struct Message {
  const char* path;
  std::string body;
};

Message encode(const kv::Query& query);
Message authenticate(const std::string& user, const std::string& password);

/// What an answer means for this agent's login.
enum class Login : std::uint8_t { fine, needed, not_enabled };

struct Answer {
  kv::Reply reply;
  Login login = Login::fine;
  std::string token;
};

/// For an answer, or one line of a watch. Never throws: what cannot be read is a fault.
Answer parse(std::string_view body);

/// Returns a size from a member's page of metrics.
std::optional<std::int64_t> bytes_in(std::string_view metrics, std::string_view metric);

}  // namespace nodelock::fleet::gateway
