#include "tests/sim/reboot/checker.h"

#include <algorithm>
#include <utility>

#include "protocol/base/text.h"

namespace nodelock::sim {

void RebootChecker::saw(std::size_t node, Sight sight, bool so) {
  nodes_[node].seen.erase(sight);
  if (so) nodes_[node].seen.insert(sight);
}

void RebootChecker::requested(std::size_t node, bool stands) {
  nodes_[node].request_stands = stands;
  nodes_[node].booted_since_request = false;
}

void RebootChecker::require_every_condition(std::size_t node, const Facts& facts,
                                            const char* deed) {
  Record& record = nodes_[node];
  const auto require = [&](bool so, std::string_view though) {
    if (!so) throw Violation(format("node {} {}, though {}", node, deed, though));
  };
  const auto seen = [&](Sight sight) { return record.seen.contains(sight); };
  require(facts.holds_every_lock, "it does not hold every lock");
  require(record.request_stands || seen(Sight::reboot_needed),
          "it has not seen a need since its last wait");
  require(seen(Sight::no_blocker), "it has not seen the blockers pass since its last wait");
  require(seen(Sight::no_halt), "it has not seen its locks unhalted since its last wait");
  require(facts.groups.empty() || seen(Sight::no_fleet_pause),
          "it has not seen the fleet unpaused since its last wait");
  require(!facts.paused, "it is paused");
  require(!facts.config_bad, "its config file is bad");
  require(!facts.frozen, "a freeze is on");
  require(facts.urgent || facts.window_left > facts.delay, "its window has no time left");

  for (const auto& [group, limit] : facts.groups) {
    record.out_of.insert(group);
    const auto out = std::count_if(
        nodes_.begin(), nodes_.end(),
        [&, &name = group](const Record& each) { return each.out_of.contains(name); });
    require(out <= limit, format("that puts {} over its limit", group));
  }
}

void RebootChecker::drain_hook_begins(std::size_t node, const Facts& facts) {
  Record& record = nodes_[node];
  if (std::exchange(record.about_to_drain, false)) require_every_condition(node, facts, "drains");
  record.drained = true;
  record.succeeded.clear();
}

void RebootChecker::hook_succeeded(std::size_t node, const std::string& folder,
                                   const std::string& hook) {
  Record& record = nodes_[node];
  record.succeeded[folder].insert(hook);
  const bool undoes = folder == "abort" || folder == "post-reboot";
  if (undoes && record.succeeded[folder].size() == hooks_in_a_folder) record.drained = false;
  if (folder == "healthy" && record.unchecked)
    throw Violation(format("node {} runs healthy.d before a health check has passed", node));
}

void RebootChecker::reboot_command_runs(std::size_t node, const Facts& facts) {
  Record& record = nodes_[node];
  require_every_condition(node, facts, "reboots");
  if (record.succeeded["pre-reboot"].empty())
    throw Violation(format("node {} reboots, though its last hook has not succeeded", node));
  if (record.reboots_left-- <= 0)
    throw Violation(format("node {} reboots twice for one need", node));
  record.commanded = true;
}

void RebootChecker::booted(std::size_t node, bool holds_a_lock) {
  Record& record = nodes_[node];
  record.seen.clear();
  record.booted_since_request = true;
  record.unchecked = record.unchecked || holds_a_lock || record.drained;
  if (std::exchange(record.commanded, false)) record.request_stands = false;
}

void RebootChecker::releases(std::size_t node, const std::string& lock) {
  Record& record = nodes_[node];
  if (record.drained)
    throw Violation(format("node {} releases {} while it is drained", node, lock));
  if (record.unchecked)
    throw Violation(
        format("node {} releases {} without a health check since its boot", node, lock));
  record.out_of.clear();
}

std::string RebootChecker::debt(std::size_t node) const {
  const Record& record = nodes_[node];
  if (record.drained) return "it is drained";
  if (record.unchecked) return "it has had no health check";
  return record.request_stands && !record.booted_since_request ? "its request is unanswered" : "";
}

}  // namespace nodelock::sim
