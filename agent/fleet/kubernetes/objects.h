// The Leases of a fleet: format 1. Annotations are only ever added to it.
//
//   label `kind`   name                     annotations
//   lock           nodelock-lock-NAME-HASH  name, record, written, queue, changes
//   counter        nodelock-next-token      next
//   bell           nodelock-bell-HASH       ring, challenge, protest
//   a topic        nodelock-TOPIC-ID-HASH   id, part, note, written
//
// A lock or a note is always created empty, and filled by a write that names its uid and version.
// So a write that has timed out can never land after a later one.
#pragma once

#include "agent/fleet/kubernetes/api.h"
#include "agent/fleet/store/store.h"

namespace nodelock::fleet::kube {

// The annotations of one object may take 256 KiB.
constexpr std::size_t most_record_bytes = 128 * limits::kib;
constexpr std::size_t most_queue_bytes = 112 * limits::kib;

constexpr const char* counter_name = "nodelock-next-token";

Lease empty_counter();
Lease empty_bell(const std::string& node_id);
Lease empty_lock(const std::string& name, WallTime now);
Lease empty_note(const std::string& topic, const std::string& id, const std::string& part,
                 WallTime now);

/// The labels of the locks whose names start with `prefix`, or of a few more.
Texts labels_of_locks(const std::string& prefix);
Texts labels_of_notes(const std::string& topic, const std::optional<std::string>& id);

/// Returns whether an empty object has been left behind, and is not about to be filled.
bool is_abandoned(const Lease& lease, WallTime now);
inline Delete deletion_of(const Lease& lease) { return {lease.name, lease.uid, lease.version}; }

/// A waiter. It loses its place at `until`, unless its agent has moved that.
struct Queued {
  std::string key;
  std::string bell;  ///< of its agent
  WallTime until;
  std::string waiter;
};

/// Leaves out the waiters whose time is up, and the lines that are damaged.
std::vector<Queued> queue_in(const Lease& lease, WallTime now);
std::string text_of(const std::vector<Queued>& queue);

/// Returns who holds the lock, for `kubectl get leases`.
std::string holders_in(const std::string& record);

}  // namespace nodelock::fleet::kube
