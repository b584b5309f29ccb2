// The requests that are about no lock: a ping, and those about notes. Each is written once, over
// the store's calls for cells.
//
// A write that has timed out can land later. So every write is conditional, and every change that
// is acknowledged is a write, which makes the earlier ones fail.
#pragma once

#include <memory>

#include "agent/fleet/store/output.h"
#include "protocol/base/back_off.h"

namespace nodelock::fleet {

/// Makes one call after the other. After a conflict or a failure it starts again, until its time is
/// up.
class Errand {
 public:
  struct Origin {
    core::Ticket ticket = 0;
    bool urgent = false;
    std::int64_t uid = 0;
    const core::Node& node;
    BootTime now;
  };

  explicit Errand(const Origin& origin)
      : channel_{store::Channel::Kind::request, "", origin.ticket},
        urgent_(origin.urgent),
        give_up_(origin.now + request_timeout) {}
  virtual ~Errand() = default;

  void handle(store::Reply reply, BootTime now);
  /// Call this after any reply, and when the time in the last output has come.
  Output advance(const Situation& situation);
  bool finished() const { return has_answered_ && !is_calling_; }

 protected:
  virtual void start() = 0;
  /// Takes the reply to a call that was done, and then calls ask() or answer(). It calls neither if
  /// it needs the time and has none, and is then called again.
  virtual void take(const store::Reply& reply, std::optional<FleetTime> time) = 0;

  /// A call that is made together with the answer is made once, and its reply is dropped.
  void ask(store::Call call);
  void answer(Result result);
  /// Parks the request. It gets `result` if nothing else has come after `span`.
  void wait_for(Millis span, Result result, BootTime now);

 private:
  store::Channel channel_;
  bool urgent_;
  BootTime give_up_;
  BackOff back_off_{1s};
  std::optional<Result> at_the_end_;
  std::optional<store::Reply> reply_;
  bool is_calling_ = false;
  bool has_answered_ = false;
  Output output_;
};

std::unique_ptr<Errand> errand_for(const Ping& request, const Errand::Origin& origin);
std::unique_ptr<Errand> errand_for(const Post& request, const Errand::Origin& origin);
std::unique_ptr<Errand> errand_for(const Unpost& request, const Errand::Origin& origin);
std::unique_ptr<Errand> errand_for(const ReadNotes& request, const Errand::Origin& origin);
std::unique_ptr<Errand> errand_for(const AwaitNotes& request, const Errand::Origin& origin);
std::unique_ptr<Errand> errand_for(const MissingNode& request, const Errand::Origin& origin);

}  // namespace nodelock::fleet
