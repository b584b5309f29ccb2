// What the node tells the fleet about itself, and what it listens for.
#pragma once

#include "cli/reboot/planner/state.h"

namespace nodelock::reboot {

/// `of_the_work` is the decision's verdict without regard to the node's health.
rollout::Report report_of(const Context& context, const State& state, const Decision& decision,
                          const std::optional<Verdict>& of_the_work);

/// Returns the row of a node with this verdict.
rollout::Row row_of(const Context& context, const State& state, const Verdict& verdict,
                    const Verdict& of_the_work);

}  // namespace nodelock::reboot
