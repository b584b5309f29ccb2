// Holds a fleet to its promises, from the clients' questions, their answers and the true time
// alone. It shares no code with the agent. Every call throws Violation if a promise is broken.
#pragma once

#include <map>
#include <set>

#include "protocol/base/messages.h"
#include "tests/sim/seeds.h"

namespace nodelock::sim {

/// One request of a client.
struct Question {
  std::uint64_t ticket = 0;
  std::size_t node = 0;
  Request request;
  Micros asked{};
};

/// The true time, and what the slowest and the fastest of the right clocks of the store show.
struct Moment {
  Micros now{};
  WallTime slowest;
  WallTime fastest;
};

/// Clients on several nodes use this owner.
constexpr const char* shared_owner = "script";

class FleetChecker {
 public:
  /// The fleet's clocks run at no less than `slowest` and no more than `fastest` times the true
  /// rate.
  FleetChecker(double slowest, double fastest) : slowest_(slowest), fastest_(fastest) {}

  void asked(const Question& question);
  void parked(const Question& question, Micros now);
  void answered(const Question& question, const Result& result, const Moment& moment);
  /// The client has hung up on its acquire. abandoned() follows.
  void withdrawn(const Question& question, Micros now);
  /// The client has gone, or its agent has.
  void abandoned(const Question& question, Micros now);
  /// The node's waiters may lose their places until `until`.
  void disturbed(std::size_t node, Micros until);

 private:
  struct Hold {
    std::string name;
    Mode mode = Mode::exclusive;
    std::int64_t slots = 0;
    Micros learnt{};         ///< when its client learnt of it
    Micros certain_until{};  ///< its client may rely on it until then
    Micros possible_until{};
    bool released = false;
    std::string owner;
    WallTime deadline;  ///< by the store's clocks
    int release_requests = 0;
  };

  struct Withdrawal {
    std::size_t node = 0;
    Micros at{};
  };

  struct Waiter {
    std::string name;
    std::size_t node = 0;
    Micros parked{};
    Token overtaken_by = INT64_MAX;
  };

  void granted(const Question& question, const HoldInfo& info, const Moment& moment);
  void require_not_withdrawn(const HoldInfo& hold, const Question& question) const;
  void require_not_halted(const Question& question, const Result& result) const;
  void require_deadline_passed(const Hold& hold, Token token, const Moment& moment) const;
  void require_no_conflict(const std::string& name) const;
  void require_arrival_order(const Question& question, const HoldInfo& info);
  void require_not_stretched(Token token, const Question& question) const;
  void refused(const Question& question, const Error& error, const Moment& moment) const;
  Micros latest_end(Micros decided) const;

  double slowest_;
  double fastest_;
  std::map<Token, Hold> holds_;
  std::map<std::uint64_t, Waiter> waiters_;
  std::map<std::size_t, Micros> disturbed_until_;
  std::map<std::uint64_t, Token> highest_when_asked_;
  std::map<Token, std::set<std::uint64_t>> open_renewals_;
  Token highest_ = 0;
  std::map<std::string, Withdrawal> withdrawals_;          ///< by owner
  std::map<std::string, std::pair<Token, Micros>> halts_;  ///< by lock: which hold, and since when
  std::set<std::uint64_t> open_resumes_;
  Micros last_resume_{};
};

/// Every hold in the simulation has this TTL.
constexpr Millis fleet_ttl = 10s;

}  // namespace nodelock::sim
