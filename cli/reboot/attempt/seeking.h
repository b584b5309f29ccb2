// How an attempt gets its locks: all of them, or none.
//
//   choosing -> asking -> (has them all)
//      ^          |
//      giving_back
//
// Usually a node holds nothing while it waits for a slot. Two kinds of node queue instead, and keep
// what they have: one that others keep overtaking, and one that is not in service anyway.
#pragma once

#include <variant>

#include "cli/reboot/conditions/groups.h"

namespace nodelock::reboot {

/// How often others have got a slot while this node waited. It outlasts an attempt.
struct Overtakes {
  std::int64_t count = 0;
  Token newest_token = 0;

  bool operator==(const Overtakes&) const = default;
};

class Seeking {
 public:
  struct HasAll {};
  /// A Verdict says why the attempt has to give up.
  using Move = std::variant<Decision, Verdict, HasAll>;

  Seeking() = default;
  explicit Seeking(BootTime now) : since_(now), last_seen_full_(now) {}

  /// A slot is added to `holds` before it is asked for. HasAll says nothing about the conditions.
  Move next(const Case& c, Holds& holds, Overtakes& overtakes);
  /// Returns why the attempt has to give up, if it has to.
  Objection on_answer(const Case& c, Holds& holds, const Overtakes& overtakes,
                      const Completion& done);
  /// Releases every hold, and begins again.
  void give_back(const Verdict& why);

  BootTime since() const { return since_; }
  /// Returns whether it only looks at the locks, and sleeps until they are worth asking for.
  bool is_choosing() const { return phase_ == Phase::choosing; }
  /// Returns the holds whose end is worth waking for.
  const std::set<std::pair<std::string, Token>>& awaited_holds() const { return awaited_holds_; }

 private:
  enum class Phase : std::uint8_t { choosing, asking, giving_back };

  std::optional<Move> choose(const Case& c, Overtakes& overtakes);
  bool can_queue(const Case& c) const;
  Next yield_to_seniors(const Case& c, bool may_yield);
  Move ask_for(const Case& c, const LockName& lock, Holds& holds, bool queues) const;
  Decision sleep_before_next_try(const Case& c, const Verdict& why);

  Phase phase_ = Phase::choosing;
  BootTime since_;
  BootTime last_seen_full_;
  BootTime sleep_until_;
  std::int64_t polls_ = 0;
  std::optional<Verdict> waiting_for_;
  std::map<LockName, std::int64_t> slots_;  ///< the number to ask each group's lock with
  std::set<std::string> served_;            ///< the nodes that it has seen with a slot
  Millis row_period_ = rollout::least_row_period;
  bool is_near_its_turn_ = true;
  std::int64_t rank_ = 0;  ///< how many nodes go before it
  std::set<std::pair<std::string, Token>> awaited_holds_;
  std::int64_t slot_news_ = 0;
};

}  // namespace nodelock::reboot
