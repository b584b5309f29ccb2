// Each node has one small Lease that its agent watches: its bell.
//
// Only the head of a queue watches the lock, since every change would otherwise be sent to every
// waiter. Whoever makes a waiter the head rings that waiter's bell. The bell also shows whether
// another running agent has this node's id, since that agent protests against a challenge.
#pragma once

#include "agent/fleet/kubernetes/server_link.h"
#include "agent/fleet/notes/duplicate_check.h"
#include "protocol/base/back_off.h"
#include "protocol/base/text.h"

namespace nodelock::fleet::kube {

class Bell {
 public:
  Bell(ServerLink& link, const core::Node& node);

  const std::string& name() const { return name_; }
  /// Rises whenever this bell has been rung.
  Sequence rings() const { return rings_; }
  void ring(const std::string& bell);

  /// Returns when to call this again.
  BootTime advance(BootTime now);

  DuplicateCheck check;

 private:
  enum class Setup : std::uint8_t { wanted, finding_node, creating, done };

  BootTime keep_watching(BootTime now);
  void on_change(const Reply& event);
  void set_up();
  BootTime keep_checking(BootTime now);
  std::string new_mark() { return format("{:x}-{}", node_.agent, ++marks_); }

  ServerLink& link_;
  core::Node node_;
  std::string name_;
  std::uint64_t marks_ = 0;

  ServerLink::Call watch_;
  BackOff watch_back_off_{10s};
  ServerLink::Call setup_call_;
  Setup setup_ = Setup::wanted;
  Sequence rings_ = 0;
  std::string last_ring_;

  ServerLink::Call check_call_;
  DuplicateCheck::Move move_ = DuplicateCheck::Move::none;
  std::string challenge_;
};

}  // namespace nodelock::fleet::kube
