#include "agent/core/rules.h"

#include <algorithm>

#include "protocol/base/duration.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"

namespace nodelock::core {

namespace {

std::string key_of(std::string_view word) {
  std::string key = lower(word.substr(0, word.find('=')));
  std::replace(key.begin(), key.end(), '_', '-');
  return key;
}

/// Splits a policy into the lock's name and the settings.
std::pair<std::string_view, std::string_view> name_and_settings(std::string_view text) {
  if (text.starts_with('\'') || text.starts_with('"')) {
    const std::size_t close = text.find(text.front(), 1);
    if (close == std::string_view::npos) throw Failure(Code::invalid, "a quote is not closed");
    return {text.substr(1, close - 1), text.substr(close + 1)};
  }
  // A name may have spaces. So that a setting without its '=' is not taken for a part of the name,
  // a name of several words has to be in quotes if one of them looks like a setting.
  const auto words = split(text, " \t");
  std::size_t first = 1;
  for (; first < words.size() && words[first].find('=') == std::string_view::npos; ++first) {
    const std::string key = key_of(words[first]);
    const bool like_a_setting = key.find("max") != std::string::npos ||
                                key.find("excl") != std::string::npos || key.starts_with('-') ||
                                key == "admin" || words[first - 1].ends_with(',');
    if (like_a_setting) break;
  }
  const std::size_t end = first < words.size() ? words[first].data() - text.data() : text.size();
  const std::string_view name = trim(text.substr(0, end));
  if (name.ends_with(':') || name.ends_with(',') || name.ends_with(';') ||
      name.find_first_of("=`") != std::string_view::npos || name.starts_with("\u2018") ||
      name.starts_with("\u201c") || name.ends_with('\'') || name.ends_with('"')) {
    throw Failure(Code::invalid,
                  format("if the lock is really named {}, put that name in plain quotes", name));
  }
  return {name, text.substr(end)};
}

void apply(std::string_view word, Policy& policy, Millis min_ttl) {
  const std::size_t equals = word.find('=');
  const std::string key = equals == std::string_view::npos ? "" : key_of(word);
  const std::string value = lower(word.substr(equals + 1));
  if (key == "max-hold" || key == "max-ttl") {
    const Millis span = parse_duration(value);
    if (span < min_ttl)
      throw Failure(Code::invalid, format("a limit must be at least {}, the shortest TTL",
                                          format_duration(min_ttl)));
    (key == "max-hold" ? policy.max_hold : policy.max_ttl) = span;
  } else if (key == "exclusive" && (value == "admin" || value == "anyone")) {
    policy.admin_excludes = value == "admin";
  } else {
    throw Failure(Code::invalid,
                  format("'{}' is not max-hold=D, max-ttl=D or exclusive=admin", word));
  }
}

}  // namespace

void Rules::add_policy(std::string_view text) {
  try {
    const auto [name, settings] = name_and_settings(trim(text));
    const auto words = split(settings, " \t");
    if (words.empty())
      throw Failure(Code::invalid, "write it like 'reboot max-hold=12h exclusive=admin'");
    validate(Status{.name = std::string(name)});
    for (const std::string_view word : words) apply(word, policies[std::string(name)], min_ttl);
  } catch (const Failure& failure) {
    throw Failure(Code::invalid, format("'{}': {}", text, failure.what()));
  }
}

std::vector<std::string> Rules::describe_policies() const {
  std::vector<std::string> lines;
  for (const auto& [name, each] : policies) {
    std::string& line = lines.emplace_back(format("the policy for the lock '{}' is", name));
    if (each.max_hold) line += format(" max-hold={}", format_duration(*each.max_hold));
    if (each.max_ttl) line += format(" max-ttl={}", format_duration(*each.max_ttl));
    line += each.admin_excludes ? " exclusive=admin" : " exclusive=anyone";
  }
  return lines;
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
