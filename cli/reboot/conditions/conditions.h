// Whether the needed work may begin. One table in conditions.cpp lists all that can hold it back.
//
// A new condition takes a function, a line in that table, and perhaps a word in Cause. It is then
// obeyed before the locks, before the hooks and in the last look, and the service wakes for it.
#pragma once

#include "cli/reboot/conditions/case.h"

namespace nodelock::reboot {

/// With neither field set, every condition holds.
struct Judgement {
  std::optional<Effect> missing;  ///< an observation that is needed first
  Objection against;
};

/// Goes through every condition. Without a need, the objection is that the node is idle.
Judgement judge(const Case& c);

/// Goes through the conditions that need no question, and so can be watched during waits and hooks.
Objection quick_objection(const Case& c);

/// Returns every pause, freeze and other condition of time that is against the need.
std::vector<Verdict> objections_of_time(const Case& c);

/// Returns how soon time alone changes a condition, but no more than `most`.
Micros time_to_next_change(const Case& c, Micros most);

}  // namespace nodelock::reboot
