// What every part of the planner is given, and what it answers with.
#pragma once

#include "cli/reboot/inputs/observations.h"
#include "cli/reboot/inputs/settings.h"

namespace nodelock::reboot {

/// Why a pass is made.
enum class Trigger : std::uint8_t {
  period,   ///< the service's own timer; only this kind of pass obeys a back-off
  order,    ///< an order or a signal to the service, or its start
  once,     ///< --once
  closing,  ///< `cancel` or `resume` closes an attempt, and must begin no other
};

enum class Purpose : std::uint8_t { act, report_only };

inline bool is_of_service(Trigger trigger) {
  return trigger == Trigger::period || trigger == Trigger::order;
}

/// Marks what a part remembers only until the pass ends. It is never stored, so a crash loses it,
/// and it makes no difference between two states.
template <class Fields>
struct PassOnly : Fields {
  bool operator==(const PassOnly&) const { return true; }
};

struct DatedText {
  Stamp at;
  std::string text;
  std::optional<Cause> cause;
  Transcript output;
  std::optional<Code> code;

  bool operator==(const DatedText&) const = default;
};

struct Decision {
  Effect effect;
  std::optional<Verdict> verdict;  ///< may be missing while the effect only looks
  bool is_brief = false;           ///< the verdict will be outdated in a moment
};

/// Nothing means that the state has changed, and that the planner has to decide again.
using Next = std::optional<Decision>;

/// The planner runs failed.d first, if `verdict` is a new failure.
inline Decision end_pass(const Verdict& verdict) { return {{Effect::Kind::end_pass}, verdict}; }

/// Makes the driver store the state, and does nothing else. `status` stops here.
inline Decision store_first(const Verdict& meanwhile) { return {{Effect::Kind::sleep}, meanwhile}; }

struct Situation {
  const Settings& settings;
  const Observations& seen;
  Stamp now;
  Trigger trigger = Trigger::once;
  Purpose purpose = Purpose::act;

  bool is_service() const { return is_of_service(trigger); }
  bool reports_only() const { return purpose == Purpose::report_only; }

  rollout::Addressee addressee() const {
    return {seen.identity.node, settings.group_names(), seen.identity.handle};
  }
  /// Returns null if the node is in no fleet, or has never read the fleet's orders.
  const Orders* known_fleet_orders() const {
    if (!settings.fleet() || !seen.identity.is_known()) return nullptr;
    const auto& fresh = seen.answers.fleet;
    return fresh && !fresh->error ? fresh.get() : seen.fleet.get();
  }
  /// Returns the known orders of the fleet, or none.
  const Orders& fleet_orders() const {
    static const Orders none;
    return known_fleet_orders() != nullptr ? *known_fleet_orders() : none;
  }
  bool must_ask_for_orders() const {
    return settings.fleet() && (!seen.fleet || !seen.identity.is_known()) && !seen.has_asked_fleet;
  }

  Decision sleep_until(BootTime until, const std::optional<Verdict>& meanwhile) const {
    const Millis span = std::max(std::chrono::ceil<Millis>(until - now.boot), 1ms);
    return {{.kind = Effect::Kind::sleep, .span = span}, meanwhile};
  }
};

}  // namespace nodelock::reboot
