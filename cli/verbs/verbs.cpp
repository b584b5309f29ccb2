#include "cli/verbs/verbs.h"

#include "protocol/base/text.h"

namespace nodelock::cli {

Error with_unknown_outcome(Error error, const std::string& name, const Selector& which) {
  if (!outcome_unknown(error.code)) return error;
  error.name = name;
  error.owner = which.owner;
  error.token = which.token;
  error.message += format("; the outcome is unknown for {}", name);
  if (which.owner) error.message += format(" with the owner {}", printable(*which.owner));
  if (which.token && !which.owner) error.message += format(" with the token {}", *which.token);
  return error;
}

std::vector<std::string> event_row(const Event& event) {
  return {format_utc(event.at, "%Y-%m-%dT%H:%M:%SZ"),
          std::string(name_of(event.kind)),
          event.name,
          std::to_string(event.token),
          event.owner,
          std::to_string(event.uid),
          event.by_uid ? format("(by uid {}) {}", *event.by_uid, event.reason) : event.reason};
}

}  // namespace nodelock::cli
