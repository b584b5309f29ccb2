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

class FleetChecker {
 public:
  /// The fleet's clocks run at no less than `slowest` and no more than `fastest` times the true
  /// rate.
  FleetChecker(double slowest, double fastest) : slowest_(slowest), fastest_(fastest) {}

  void asked(const Question& question);
  void parked(const Question& question, Micros now);
  void answered(const Question& question, const Result& result, Micros now);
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
  };

  struct Waiter {
    std::string name;
    std::size_t node = 0;
    Micros parked{};
    Token overtaken_by = INT64_MAX;
  };

  void granted(const Question& question, const HoldInfo& info, Micros now);
  void require_no_conflict(const std::string& name) const;
  void require_arrival_order(const Question& question, const HoldInfo& info);
  void require_not_stretched(Token token, const Question& question) const;
  void refused(const Question& question, const Error& error, Micros now) const;
  Micros latest_end(Micros decided) const;

  double slowest_;
  double fastest_;
  std::map<Token, Hold> holds_;
  std::map<std::uint64_t, Waiter> waiters_;
  std::map<std::size_t, Micros> disturbed_until_;
  std::map<std::uint64_t, Token> highest_when_asked_;
  std::map<Token, std::set<std::uint64_t>> open_renewals_;
  Token highest_ = 0;
};

/// Every hold in the simulation has this TTL.
constexpr Millis fleet_ttl = 10s;

}  // namespace nodelock::sim
