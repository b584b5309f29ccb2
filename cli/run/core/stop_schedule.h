// The guardian's decisions, without I/O or a clock:
//
//   (state, event, now) -> (state, a signal for the command's processes, when to wake)
//
// Its one aim is that no process of the command still runs when the hold ends.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "protocol/base/messages.h"

namespace nodelock::cli {

enum class HoldState : std::uint8_t {
  held,    ///< until its deadline, which renewals or an unforced delay may move
  forced,  ///< someone has ended it, or will at its deadline
  expired,
};

/// `loss` is the agent's word that the hold has ended or is releasing, if it has said so.
HoldState state_of(const std::optional<Error>& loss);

class StopSchedule {
 public:
  struct HoldSeen {
    HoldState hold_state = HoldState::held;
    BootTime deadline;
  };
  struct CommandEnded {
    int signal = 0;  ///< 0 if it exited
  };
  struct WorkEnded {};  ///< the command has exited, and nothing that it has left keeps the hold
  struct NoneLeft {};   ///< of the command's processes
  struct ParentDied {};
  using Event = std::variant<HoldSeen, CommandEnded, WorkEnded, NoneLeft, ParentDied>;

  enum class Signal : std::uint8_t {
    none,
    term,
    kill_but_guardians,  ///< the guardian of a nested run gets a moment to release its own lock
    kill,
  };
  enum class Ending : std::uint8_t {
    finished,  ///< within the hold
    lost,      ///< the command was stopped, or has outlasted the hold
    stuck,     ///< some processes would not end, and have outlasted the hold
  };
  struct Instruction {
    Signal signal = Signal::none;
    BootTime wake_at;
    std::optional<Ending> ending;
    bool only_leftovers = false;  ///< the command has ended, and the hold goes on for what it left
  };

  StopSchedule(Millis ttl, Millis grace, BootTime deadline)
      : ttl_(ttl), grace_(grace), span_(ttl), deadline_(deadline) {}

  /// Returns when the command is told to stop, unless the hold is renewed first.
  BootTime stop_time() const;
  /// Returns whether the command may still be started.
  bool has_time(BootTime now) const { return hold_state_ == HoldState::held && now < stop_time(); }
  bool has_lost() const { return lost_; }
  /// Returns whether the command was told to stop, or has outlasted the hold.
  bool was_cut_short() const { return lost_ || state_ != State::running; }

  void handle(const Event& event, BootTime now);
  /// After any events, and when the time in the last instruction has come.
  Instruction advance(BootTime now);

 private:
  enum class State : std::uint8_t { running, stopping, killing };

  Micros last_margin() const;
  BootTime kill_time() const { return deadline_ - last_margin(); }
  Instruction while_running(BootTime now);
  Instruction while_stopping(BootTime now);
  Instruction while_killing(BootTime now) const;

  Millis ttl_;
  Millis grace_;
  State state_ = State::running;

  HoldState hold_state_ = HoldState::held;
  Micros span_;  ///< the margins are fractions of this: the TTL, or the time left after a cut
  BootTime deadline_;
  std::optional<int> command_signal_;  ///< set once the command has ended
  bool work_ended_ = false;
  bool none_left_ = false;
  bool has_parent_ = true;

  bool lost_ = false;
  bool forced_before_stop_ = false;  ///< a force had ended the hold before the stop began
  BootTime grace_ends_;
  BootTime killing_since_;
};

}  // namespace nodelock::cli
