// `list` and `stats`, which read many locks, a page at a time.
#pragma once

#include "agent/fleet/store/output.h"
#include "protocol/base/back_off.h"

namespace nodelock::fleet {

class LockScan {
 public:
  /// Answers `listing`, or else adds the gauges to `counters`.
  LockScan(core::Ticket ticket, bool urgent, const std::optional<List>& listing, Stats counters,
           BootTime now);

  void handle(store::Reply reply, BootTime now);
  /// Call this after any reply, and when the time in the last output has come. While the store
  /// refuses writes, `may_write` is false.
  Output advance(const Situation& situation, bool may_write);
  bool finished() const { return state_ == State::finished; }

 private:
  enum class State : std::uint8_t { pausing, calling, has_reply, finished };

  void take_reply(const Situation& situation, bool may_write);
  void take_page(const Situation& situation, bool may_write);
  std::optional<Record> present_record(const store::Listed& listed, const Situation& situation,
                                       bool may_write);
  void call_again(BootTime at);
  void finish(Result result);

  core::Ticket ticket_;
  bool urgent_;
  std::optional<List> listing_;
  Stats stats_;
  bool lacks_store_figures_;
  std::string from_;

  State state_ = State::pausing;
  BootTime call_at_;
  BootTime give_up_;
  BackOff back_off_{1s};
  store::Reply reply_;
  std::vector<std::string> damaged_;
  Output output_;
};

}  // namespace nodelock::fleet
