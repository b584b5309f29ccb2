// What the other nodes of its groups mean for this node: who is down, and who goes first.
#pragma once

#include "cli/reboot/conditions/case.h"
#include "cli/rollout/slots/precedence.h"
#include "cli/rollout/slots/seniority.h"

namespace nodelock::reboot {

Objection unknown_orders(const Case& c);

/// Returns the groups whose nodes go before this node, for its present need.
std::vector<std::string> groups_before(const Case& c);

// All the functions below need the rows. For the predecessors, the awaited row will do.
Objection unknown_rows(const Case& c);
Objection predecessor_not_through(const Case& c);
/// Returns a group that this node would take past its limit, although it has a slot there.
Objection crowded_group(const Case& c);
/// Returns a group that has no slot for this node: now, or perhaps not even `after_waiting`.
Objection full_group(const Case& c, std::optional<Millis> after_waiting);

rollout::Census census_of(const Case& c);
/// Returns nullopt if the node need not wait for `lock`, whatever its state.
std::optional<rollout::Room> room_in(const Case& c, const LockName& lock, const LockView& view);
std::int64_t queueing_for(const LockView& view);
rollout::Predecessors predecessors_of(const Case& c);

/// Returns the effect that makes the groups which go first look, if they still have to be asked.
std::optional<Effect> ask_to_look(const Case& c);
void on_asked_to_look(Conditions& conditions, const std::optional<Need>& need,
                      const Completion& done);

}  // namespace nodelock::reboot
