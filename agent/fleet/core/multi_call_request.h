// A request that is about no single lock. It takes a few calls, one after the other.
#pragma once

#include "agent/fleet/core/shared.h"

namespace nodelock::fleet {

class MultiCallRequest {
 public:
  /// A `ticket` of 0 stands for the agent's own business, which gets no answer.
  MultiCallRequest(Shared& shared, core::Ticket ticket)
      : shared_(shared), ticket_(ticket), give_up_(shared.now + request_timeout) {}
  virtual ~MultiCallRequest() = default;
  MultiCallRequest(const MultiCallRequest&) = delete;
  MultiCallRequest& operator=(const MultiCallRequest&) = delete;

  /// After any events, and when the time in the last result has come: goes as far as it can.
  Needs advance();
  bool finished() const { return finished_; }
  core::Ticket ticket() const { return ticket_; }

 protected:
  /// Must end in ask() or finish(). It gets the reply to the last ask(), and the fleet's time.
  using Step = std::function<void(const kv::Reply& reply, FleetTime time)>;
  enum class Timing : std::uint8_t { with_time, with_time_if_found, without_time };

  /// Sends `query` until etcd replies. If etcd refuses it for good, that is the answer.
  void ask(kv::Query query, Timing timing, Step then, Micros after = 0s);
  void finish(Result result);
  /// For work of many pages: gives it the whole time of a request again.
  void record_progress() { give_up_ = shared_.now + request_timeout; }

  Shared& shared_;

 private:
  void on_reply(const kv::Reply& reply);
  bool needs_time() const;

  core::Ticket ticket_;
  BootTime give_up_;
  bool finished_ = false;

  kv::Query query_;
  Timing timing_ = Timing::with_time;
  Step then_;
  BootTime send_at_;
  std::optional<kv::Reply> reply_;
  BackOff back_off_{1s};
  Call call_;
};

}  // namespace nodelock::fleet
