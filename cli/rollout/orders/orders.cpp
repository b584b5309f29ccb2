#include "cli/rollout/orders/orders.h"

#include "protocol/base/text.h"

namespace nodelock::rollout {

bool FleetPause::concerns(const Addressee& whom) const {
  return node ? node == whom.node : !group || has(whom.groups, *group);
}

std::string FleetPause::text() const {
  return format("reboots {} {} are paused by {}{}{}", node ? "of" : "in", subject(), by,
                reason.empty() ? "" : ": ", reason);
}

bool FleetRequest::is_open_for(const Row& row) const {
  return is_for(row) && !has(row.met, id) && !has(row.failed, id);
}

std::string episode_of(const Row& row) {
  const auto dated = [](std::string_view name, WallTime since) {
    return format("{} {}", name, since.time_since_epoch().count());
  };
  if (row.absence) return dated(row.absence->owner, row.absence->since);
  // Every FleetLock node has the same owner.
  if (!row.owner.empty() && !row.fleetlock) return row.owner;
  if (row.state == NodeState::failed) return dated("failed", row.since.value_or(WallTime{}));
  return dated("silent", row.booted.value_or(WallTime{}));
}

std::string key_of(const PostedRow& posted) { return fingerprint(posted.id + '\0' + posted.part); }

const FleetPause* FleetOrders::pause_of(const Addressee& whom) const {
  for (const FleetPause& pause : pauses) {
    if (pause.concerns(whom)) return &pause;
  }
  return nullptr;
}

const FleetResume* FleetOrders::last_resume_of(const Addressee& whom) const {
  const FleetResume* last = nullptr;
  for (const FleetResume& resume : resumes) {
    if (resume.group && !has(whom.groups, *resume.group)) continue;
    if (last == nullptr || resume.age < last->age) last = &resume;
  }
  return last;
}

const FleetRequest* FleetOrders::request(const std::string& id) const {
  for (const FleetRequest& each : requests) {
    if (each.id == id) return &each;
  }
  return nullptr;
}

std::vector<Look> FleetOrders::looks_of(const Addressee& whom) const {
  std::vector<Look> own = looks;
  std::erase_if(own, [&](const Look& look) { return !has(whom.groups, look.group); });
  return own;
}

bool FleetOrders::is_excused(const PostedRow& posted) const {
  const auto found = excuses.find(key_of(posted));
  if (found == excuses.end() || found->second.episode != episode_of(posted.row)) return false;
  // A silent node that comes back writes its row anew, which makes the row younger than the excuse.
  return !found->second.episode.starts_with("silent") || posted.age >= found->second.age;
}

}  // namespace nodelock::rollout
