// The keys in etcd. Under the prefix:
//
//   locks/NAME           a lock's Record, as JSON
//   queue/NAME\0PLACE    one waiter, on its agent's lease
//   next-token           a token that no grant has reached, as 19 digits
//   challenges/NODE      for a moment, while an agent looks for another with its node id
//   TOPIC/ID\0PART       a note; the topics are nodes, orders and attempts
//   alive/TOPIC/ID\0PART there, on a lease, while that note is posted again and again
//   fences/TOPIC         rewritten by each removal of a note, so that no late write brings it back
//   fences/queue/NAME…   on a lease, so that a join that has timed out cannot land later
#pragma once

#include <string>

#include "agent/core/lock.h"
#include "agent/fleet/etcd/kv.h"
#include "protocol/base/text.h"

namespace nodelock::fleet {

struct Keys {
  std::string prefix;

  std::string locks() const { return prefix + "locks/"; }
  std::string queues() const { return prefix + "queue/"; }
  std::string next_token() const { return prefix + "next-token"; }
  std::string challenge(const std::string& node) const { return prefix + "challenges/" + node; }
  std::string notes(const std::string& topic) const { return prefix + topic + '/'; }
  std::string signs_of_life(const std::string& topic) const {
    return prefix + "alive/" + topic + '/';
  }

  std::string fence(const std::string& subject) const { return prefix + "fences/" + subject; }

  kv::Range queue(const std::string& name) const { return kv::under(queues() + name + '\0'); }
  /// `seen` is the revision of a read that came after the request. A waiter that arrives later gets
  /// a smaller key, so its predecessor is the next key, which etcd finds without sorting the queue.
  std::string place(const std::string& name, kv::Revision seen, core::Ticket ticket) const {
    return format("{}{:016x}{:016x}", queue(name).key, INT64_MAX - seen, ~ticket);
  }
};

}  // namespace nodelock::fleet
