// A request that is about no single lock. It takes a few calls, one after the other.
#pragma once

#include "agent/fleet/etcd/parts.h"

namespace nodelock::fleet {

class MultiCallRequest {
 public:
  explicit MultiCallRequest(EtcdParts& etcd) : etcd_(etcd), give_up_(etcd.now + request_timeout) {}
  virtual ~MultiCallRequest() = default;
  MultiCallRequest(const MultiCallRequest&) = delete;
  MultiCallRequest& operator=(const MultiCallRequest&) = delete;

  /// After any events, and when the time in the last result has come: goes as far as it can.
  store::Needs advance(bool urgent);
  /// Set once it is finished.
  const std::optional<Result>& result() const { return result_; }

 protected:
  /// Must end in ask() or finish(). It gets the reply to the last ask(), and the fleet's time.
  using Step = std::function<void(const kv::Reply& reply, FleetTime time)>;
  enum class Timing : std::uint8_t { with_time, with_time_if_found, without_time };

  /// Sends `query` until etcd replies. If etcd refuses it for good, that is the answer.
  void ask(kv::Query query, Timing timing, Step then);
  void finish(Result result);

  EtcdParts& etcd_;

 private:
  void on_reply(const kv::Reply& reply);
  bool needs_time() const;

  BootTime give_up_;
  std::optional<Result> result_;

  kv::Query query_;
  Timing timing_ = Timing::with_time;
  Step then_;
  BootTime send_at_;
  std::optional<kv::Reply> reply_;
  BackOff back_off_{1s};
  Call call_;
};

}  // namespace nodelock::fleet
