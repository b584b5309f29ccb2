#include "agent/core/rules.h"

#include <algorithm>

#include "protocol/base/duration.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"

namespace nodelock::core {

void Rules::add_policy(std::string_view text) {
  const auto refuse = [&](std::string_view why) {
    return Failure(Code::invalid, format("'{}': {}", text, why));
  };
  // A name may have spaces, so it is whatever comes before the first later word with an '='.
  const auto words = split(text, " \t");
  std::size_t first = 1;
  while (first < words.size() && words[first].find('=') == std::string_view::npos) ++first;
  if (first >= words.size()) throw refuse("write it like 'reboot max-hold=12h exclusive=admin'");
  const std::string name(trim(text.substr(0, words[first].data() - text.data())));
  validate(Status{.name = name});

  Policy& policy = policies[name];
  for (std::size_t i = first; i < words.size(); ++i) {
    const std::size_t equals = std::min(words[i].find('='), words[i].size() - 1);
    std::string key = lower(words[i].substr(0, equals + 1));
    std::replace(key.begin(), key.end(), '_', '-');
    const std::string value = lower(words[i].substr(equals + 1));
    if (key == "max-hold=" || key == "max-ttl=") {
      const Millis span = parse_duration(value);
      if (span == 0ms) throw refuse("a limit must be above 0");
      (key == "max-hold=" ? policy.max_hold : policy.max_ttl) = span;
    } else if (key == "exclusive=" && (value == "admin" || value == "anyone")) {
      policy.admin_excludes = value == "admin";
    } else {
      throw refuse(format("'{}' is not max-hold=D, max-ttl=D or exclusive=admin", words[i]));
    }
  }
}

const Policy& Rules::policy(std::string_view name) const {
  static const Policy none;
  const auto found = policies.find(name);
  return found == policies.end() ? none : found->second;
}

Millis Rules::max_ttl_of(std::string_view name) const {
  return std::min(max_ttl, policy(name).max_ttl.value_or(max_ttl));
}

Millis Rules::max_hold_of(std::string_view name, Millis asked) const {
  const Millis most = policy(name).max_hold.value_or(asked);
  return asked == 0ms ? most : std::min(asked, most);
}

}  // namespace nodelock::core
