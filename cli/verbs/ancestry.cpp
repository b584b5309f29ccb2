#include "cli/verbs/ancestry.h"

#include "protocol/base/phrases.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::cli {
namespace {

/// Returns the same path for a socket, whichever folder a descendant is in and whichever link it
/// uses.
std::string resolved(const std::string& socket) { return printable(real_path(socket)); }

}  // namespace

std::string held_with(const std::string& held, const std::string& socket, Token token) {
  return format("{}{}{} {}", held, held.empty() ? "" : "\n", token, resolved(socket));
}

std::optional<Inherited> ancestors_hold(Client& client, const std::string& name) {
  const auto held = environment("NODELOCK_HELD");
  if (!held) return std::nullopt;
  const std::string suffix = ' ' + resolved(client.socket());
  for (const auto line : split(*held, "\n")) {
    if (!line.ends_with(suffix)) continue;
    const auto token = parse_number(line.substr(0, line.size() - suffix.size()));
    if (token <= 0) continue;
    const Reply reply = client.call(Status{name, {.token = token}});
    if (!reply.is(Code::not_held))
      return Inherited{reply.get<LockStatus>().holds.at(0), reply.sent};
  }
  return std::nullopt;
}

Failure nesting_conflict(const HoldInfo& hold) {
  return Failure({.code = Code::conflict,
                  .message = format(
                      "{} is already held ({}, token {}) by a 'nodelock run' that this command is "
                      "inside of; only a shared run may nest in a shared one",
                      hold.name, describe(hold.mode, hold.slots), hold.token),
                  .name = hold.name,
                  .token = hold.token});
}

}  // namespace nodelock::cli
