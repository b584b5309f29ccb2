// Holds an agent to its promises, from its answers and the true time alone. It shares no code
// with the rules: for each hold it keeps the span in which that hold must end.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "protocol/base/messages.h"
#include "tests/sim/seeds.h"

namespace nodelock::sim {

/// No TTL or delay in a simulation is longer.
constexpr Millis longest_ttl = 100s;

/// Every call takes the true time, and throws Violation if a promise is broken.
class Checker {
 public:
  using Ticket = std::uint64_t;

  /// Users take turns, so the requests that arrive together have no order.
  void arrived_up_to(Ticket last) { last_of_turns_.insert(last); }
  void answered(Micros now, Ticket ticket, const Request& request, const Result& result);
  void parked(Micros now, Ticket ticket, const Request& request);
  /// The agent died with this request undecided, or decided but unanswered.
  void unanswered(Micros now, const Request& request);
  /// The client went away without reading the answer; `grant` is the hold, if it was one.
  void withdrawn(Ticket ticket, std::optional<Token> grant);
  void process_exited(Micros now, std::int64_t pid);
  void clock_stepped() { stepped_ = true; }
  void restarted(Micros now, bool new_boot);
  /// After the agent has done all that is due.
  void settled(Micros now) const;
  /// When the agent, left alone, has nothing more to wake for.
  void finished() const;

 private:
  bool came_before(Ticket one, Ticket other) const;

  static constexpr Micros long_ago = -1000h;

  struct Known {
    HoldInfo hold;
    Micros earliest{};
    Micros latest{};
    Micros cap = Micros::max();  ///< from max-hold
    bool exact_cap = true;
    bool releasing = false;
    /// What a change with an unknown outcome would make of the span, should it survive a crash.
    Micros doubt_earliest = Micros::max();
    Micros doubt_latest = long_ago;
  };

  struct Queued {
    std::string name;
    Micros give_up;
    bool acquires;
  };

  void granted(Micros now, Ticket ticket, const Acquire& request, const HoldInfo& hold);
  void changed(Micros now, const Request& request, const HoldInfo& hold);
  Known& shown(Micros now, const HoldInfo& hold);
  void shown_all(Micros now, const std::string& name, const std::vector<HoldInfo>& holds);
  void acknowledged(Micros now);

  std::map<Token, Known> holds_;
  std::map<Ticket, Queued> queue_;
  std::set<Ticket> last_of_turns_;
  Token highest_ = 0;
  Micros last_acknowledged_{};
  // Since the last acknowledged change, which stored the anchor and settled every doubt:
  bool grant_in_doubt_ = false;
  bool strangers_allowed_ = false;
  bool stepped_ = false;
  bool rebooted_ = false;
};

}  // namespace nodelock::sim
