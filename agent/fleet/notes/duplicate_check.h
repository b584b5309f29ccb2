// Finds out whether another running agent has this node's id, as the clone of a machine does.
//
// Every agent watches one place of its node, and protests when another agent has written a
// challenge there. So if a challenge still stands after half a second, there is no other agent.
#pragma once

#include "agent/fleet/store/store.h"
#include "protocol/base/back_off.h"

namespace nodelock::fleet {

/// A store makes the calls, and does the watching and the protesting.
class DuplicateCheck {
 public:
  enum class Move : std::uint8_t { none, challenge, judge };

  /// Has a new check made, unless one is under way.
  void ask() { is_wanted_ = is_wanted_ || state_ == State::idle; }
  /// Returns the call that is due, and expects its outcome.
  Move next_move(BootTime now);
  BootTime wake_at() const;

  void on_challenged(Sequence as_of, BootTime now);
  /// The answer is `unknown` if a second challenge has replaced this agent's.
  void on_judged(DuplicateAgent duplicate);
  void on_failure(const std::optional<Error>& refusal, BootTime now);

  const std::optional<store::DuplicateFinding>& finding() const { return last_; }
  void forget_finding() { last_.reset(); }
  /// Adds a warning once, after a check has found a duplicate.
  void warn(std::vector<std::string>& warnings);

 private:
  enum class State : std::uint8_t { idle, challenging, waiting, judging };

  State state_ = State::idle;
  bool is_wanted_ = false;
  bool must_warn_ = false;
  store::DuplicateFinding running_;
  std::optional<store::DuplicateFinding> last_;
  BootTime judge_at_;
  BackOff back_off_{1s};
};

}  // namespace nodelock::fleet
