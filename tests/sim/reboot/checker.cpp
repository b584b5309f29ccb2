#include "tests/sim/reboot/checker.h"

#include "protocol/base/text.h"

namespace nodelock::sim {

void RebootChecker::require(bool so, std::string_view deed, std::string_view though) const {
  if (!so) throw Violation(format("node {} {}, though {}", node_, deed, though));
}

void RebootChecker::saw(Sight sight, bool so) {
  seen_.erase(sight);
  if (sight == Sight::no_blocker) synced_since_look_ = false;
  if (so) seen_.insert(sight);
  if (sight == Sight::reboot_needed && !so) useless_reboots_ = aborted_drains_ = 0;
}

void RebootChecker::requested(bool stands) {
  request_stands_ = stands;
  booted_since_request_ = false;
  if (stands) useless_reboots_ = 0;
}

void RebootChecker::coordinator_ended() {
  prompted();
  drained_in_this_pass_ = false;
  if (store_failed_) last_failure_.reset();
}

/// What is not stored is forgotten at a restart, so the promises that need a memory start afresh.
void RebootChecker::could_not_store() {
  store_failed_ = true;
  last_failure_.reset();
  last_return_.reset();
  useless_reboots_ = 0;
}

void RebootChecker::require_every_condition(const Facts& facts, const char* deed) {
  const reboot::Settings& settings = facts.config->settings;
  const auto seen = [&](Sight sight) { return seen_.contains(sight); };
  require(facts.holds_every_lock, deed, "it does not hold every lock");
  require(request_stands_ || seen(Sight::reboot_needed), deed, "it has not just seen a need");
  require(seen(Sight::no_blocker), deed, "it has not just seen the blockers pass");
  require(seen(Sight::no_halt), deed, "it has not just seen its locks unhalted");
  require(!settings.fleet() || seen(Sight::no_fleet_pause), deed,
          "it has not just seen the fleet unpaused");
  require(!facts.paused, deed, "it is paused");
  require(!facts.config_bad, deed, "its config file is bad");
  require(!facts.config_changing, deed, "its config file is being changed");
  require(!facts.config->frozen, deed, "a freeze is on");
  require(facts.requested || useless_reboots_ < settings.max_repeats, deed, "it is in a loop");
  if (!facts.urgent) {
    require(facts.window_left > 0s, deed, "its window has no time left");
    require(!facts.clock_behind || !facts.config->has_windows, deed, "its clock is behind");
    require(!last_return_ || facts.now >= *last_return_ + settings.min_interval, deed,
            "the min-interval has not passed");
  }
  for (const reboot::Group& group : settings.groups) {
    auto& out = out_[settings.lock_of(group.name)];
    out.insert(node_);
    require(std::ssize(out) <= group.slots, deed,
            format("that puts {} over its limit", group.name));
  }
}

void RebootChecker::drain_hook_begins(const Facts& facts, bool by_service) {
  if (std::exchange(about_to_drain_, false)) {
    require_every_condition(facts, "drains");
    const Micros back_off = std::min<Micros>(
        facts.config->settings.period * (1 << std::min<std::int64_t>(aborted_drains_, 8)), 4h);
    require(!by_service || aborted_drains_ == 0 || facts.now >= last_drain_at_ + back_off,
            "drains again", "it should back off");
    last_drain_at_ = facts.now;
    drained_in_this_pass_ = true;
    succeeded_.clear();
  }
  drained_ = true;
}

void RebootChecker::abort_hook_begins(const reboot::Verdict& why) {
  const bool by_a_person = why.cause == reboot::Cause::pause || why.code == Code::config ||
                           why.state == reboot::NodeState::halted;
  if (!std::exchange(drained_in_this_pass_, false)) return;
  if (by_a_person) {
    last_drain_at_ = {};  // the back-off had passed, and this drain starts no new one
  } else {
    ++aborted_drains_;
  }
}

void RebootChecker::hook_succeeded(const std::string& folder, const std::string& hook, Micros now) {
  succeeded_[folder].insert(hook);
  last_hook_ended_ = now;
  const bool undoes = folder == "abort" || folder == "post-reboot";
  if (undoes && succeeded_[folder].size() == hooks_in_a_folder) drained_ = false;
}

void RebootChecker::reboot_command_runs(const Facts& facts) {
  require_every_condition(facts, "reboots");
  require(!synced_since_look_, "reboots", "a slow sync has come after its last look");
  require(succeeded_["pre-reboot"].size() == hooks_in_a_folder, "reboots",
          "a hook has not succeeded");
  const reboot::Settings& settings = facts.config->settings;
  require(facts.now >= last_hook_ended_ + settings.reboot_delay, "reboots",
          "the delay has not passed");
  require(
      facts.earliest_deadline >= last_hook_ended_ + settings.reboot_delay + settings.lock_ttl - 1s,
      "reboots", "it has not renewed its holds for a whole lock-ttl");
  require(reboots_left_-- > 0, "reboots", "it has rebooted for this need already");
  commanded_ = true;
  commanded_at_ = facts.now;
  drained_in_this_pass_ = false;
  aborted_drains_ = 0;
}

void RebootChecker::booted(bool holds_a_lock, bool sentinel_stays, Micros now) {
  seen_.clear();
  succeeded_.erase("healthy");
  first_failed_check_.reset();
  last_failure_.reset();
  booted_since_request_ = true;
  unchecked_ = unchecked_ || holds_a_lock || drained_;
  declared_healthy_ = false;
  if (!std::exchange(commanded_, false)) return;
  useless_reboots_ = sentinel_stays && !request_stands_ ? useless_reboots_ + 1 : 0;
  request_stands_ = false;
  last_return_ = now;
}

void RebootChecker::health_checked(bool passed, Micros now) {
  if (passed) unchecked_ = false;
  if (!passed) health_wait_runs(now);
}

void RebootChecker::healthy_hook_begins(bool config_changing) {
  require(!unchecked_, "runs healthy.d", "no health check has passed");
  require(declared_healthy_ || !config_changing, "is declared healthy",
          "its config file is being changed");
  declared_healthy_ = true;
}

void RebootChecker::releases(const std::string& lock, bool after_reboot, Millis delay,
                             Millis delay_wanted) {
  const std::string deed = "releases " + lock;
  require(!drained_, deed, "it is drained");
  require(!unchecked_, deed, "it has had no health check since its boot");
  if (after_reboot) {
    require(succeeded_["healthy"].size() == hooks_in_a_folder, deed, "healthy.d has not succeeded");
    require(delay == delay_wanted, deed, "its settings ask for another delay");
  }
  for (auto& [group, out] : out_) out.erase(node_);
}

void RebootChecker::resumes_own_lock(std::optional<Micros> resume_ordered_at) const {
  require(resume_ordered_at >= commanded_at_ || (!drained_ && !unchecked_), "resumes its lock",
          "it is not healthy, and nobody has said so since its last reboot command");
}

void RebootChecker::failed_hook_runs(const reboot::Verdict& failure, Micros health_wait,
                                     Micros now) {
  require(last_failure_ != failure.steady_text, "runs failed.d", "it has run for this failure");
  if (failure.cause == reboot::Cause::health) {
    constexpr Micros longest_check = 1s;
    require(first_failed_check_ && now + longest_check >= *first_failed_check_ + health_wait,
            "counts as unhealthy", "the health-wait has not passed");
  }
  last_failure_.reset();
  announced_.insert(*failure.cause);
}

void RebootChecker::pass_ended(const reboot::Verdict& verdict, bool terminating) {
  using reboot::NodeState;
  if (verdict.state == NodeState::idle) {
    // Unless this is stored, a restart brings back the failures that have been announced.
    if (!store_failed_) announced_.clear();
    aborted_drains_ = 0;
  }
  if (verdict.state != NodeState::failed || terminating) {
    last_failure_.reset();
    return;
  }

  require(announced_.contains(*verdict.cause), "has failed", "failed.d has not run for that");
  last_failure_ = verdict.steady_text;
}

std::string RebootChecker::debt() const {
  if (drained_) return "it is drained";
  if (unchecked_) return "it has had no health check";
  return request_stands_ && !booted_since_request_ ? "its request is unanswered" : "";
}

}  // namespace nodelock::sim
