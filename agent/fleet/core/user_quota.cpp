#include "agent/fleet/core/user_quota.h"

#include "protocol/base/text.h"

namespace nodelock::fleet {
namespace {

/// About what a store needs beside the texts, for a hold or for one version of a record.
constexpr std::size_t bytes_of_a_key = 400;

}  // namespace

std::optional<Error> UserQuota::check(const Asked& asked, BootTime now) {
  const auto* release = std::get_if<Release>(&asked.request);
  const bool only_frees = release != nullptr && !release->asks_for_delay();
  if (asked.caller.admin || scope_of(asked.request) != Scope::change_lock || only_frees)
    return std::nullopt;

  User& user = users_[asked.caller.party.uid];
  const std::int64_t seconds = (now - user.as_of) / 1s;
  user.as_of += seconds * 1s;
  user.written = std::max<std::int64_t>(
      user.written - seconds * std::int64_t{limits::fleet_user_bytes_a_second}, 0);
  if (user.written >= std::int64_t{limits::fleet_user_burst_bytes}) {
    return Error{.code = Code::limit,
                 .message = format("you are changing fleet locks too fast: a user who is not an "
                                   "admin may write {} KiB a second",
                                   limits::fleet_user_bytes_a_second / limits::kib)};
  }

  if (!std::holds_alternative<Acquire>(asked.request) || user.stored < limits::fleet_user_bytes)
    return std::nullopt;
  std::erase_if(user.holds, [&](const auto& entry) {
    if (entry.second.ends <= now) user.stored -= entry.second.bytes;
    return entry.second.ends <= now;
  });
  if (user.stored < limits::fleet_user_bytes) return std::nullopt;
  return Error{
      .code = Code::limit,
      .message =
          format("your fleet holds take {} MiB, which is the limit for a user who is not an admin",
                 limits::fleet_user_bytes / limits::mib)};
}

void UserQuota::charge(std::uint32_t uid, std::size_t bytes) {
  users_[uid].written += static_cast<std::int64_t>(bytes + bytes_of_a_key);
}

void UserQuota::learn(const HoldInfo& hold, BootTime now) {
  const auto user = users_.find(hold.uid);
  if (user == users_.end()) return;
  forget(hold.uid, hold.token);
  const std::size_t bytes =
      bytes_of_a_key + hold.name.size() + hold.owner.size() + hold.reason.size();
  user->second.holds[hold.token] = {bytes, now + hold.remaining};
  user->second.stored += bytes;
}

void UserQuota::forget(std::int64_t uid, Token token) {
  const auto user = users_.find(uid);
  if (user == users_.end()) return;
  if (const auto kept = user->second.holds.extract(token))
    user->second.stored -= kept.mapped().bytes;
}

}  // namespace nodelock::fleet
