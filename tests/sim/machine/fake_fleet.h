// A fleet whose agents answer at once: the real lock rules, and notes in memory.
#pragma once

#include "tests/sim/machine/agent.h"

namespace nodelock::sim {

class FakeFleet {
 public:
  /// Answers a request about notes, or a `list`.
  Result serve(std::size_t node, const Request& request, Micros now);

  LockAgent agent{true};
  /// Without the rows, the locks alone keep the limits.
  bool shows_rows = true;

 private:
  struct Stored {
    Note note;
    Micros written_at{};
    Micros ends_at = Micros::max();
    Micros silent_at = Micros::max();
  };
  using Key = std::tuple<std::string, std::string, std::string>;

  Note post(std::size_t node, const Post& request, Micros now);
  static Note shown(const Stored& stored, Micros now);

  std::map<Key, Stored> notes_;
};

}  // namespace nodelock::sim
