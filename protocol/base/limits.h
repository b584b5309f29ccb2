// Every fixed limit. nodelockd(8) lists them; those that are flags have their defaults here.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "protocol/base/time.h"

namespace nodelock::limits {

constexpr std::size_t kib = 1024;
constexpr std::size_t mib = 1024 * kib;

constexpr std::size_t name_bytes = 255;
constexpr std::size_t owner_bytes = 255;
constexpr std::size_t reason_bytes = kib;
constexpr std::size_t note_id_bytes = 300;
constexpr std::size_t note_bytes = 8 * kib;
/// A note that has fallen silent gets a deadline, this long after a reader has first found it so.
constexpr Millis keep_silent_note = 400 * 24h;
constexpr std::size_t socket_path_bytes = 107;
constexpr std::size_t config_bytes = mib;
constexpr std::int64_t slots = 1'000'000;
/// Longer durations count as overflowing. It keeps every sum of times far inside 64 bits.
constexpr Millis duration = 100 * 365 * 24h;

constexpr std::size_t request_bytes = 64 * kib;
constexpr std::size_t request_depth = 8;
constexpr std::size_t request_values = 1024;

constexpr std::size_t page_items = 1000;
constexpr std::size_t page_bytes = 128 * kib;
/// The most waiters in the answer to a question about one hold.
constexpr std::size_t waiters_beside_a_hold = 8;

constexpr std::size_t holds_per_lock = 10'000;
constexpr std::size_t waiters_per_connection = 64;
constexpr std::size_t waiters_per_lock = 8192;
constexpr std::size_t waiters = 32768;
constexpr std::size_t bound_processes = 4096;

/// With this much unsent, a connection is not read until its client catches up.
constexpr std::size_t unsent_pause_bytes = 64 * kib;
/// A watcher that is this far behind is cut off.
constexpr std::size_t unsent_event_bytes = 2 * mib;
/// Past this much buffered over all connections, those with the most are cut off.
constexpr std::size_t buffered_bytes = 48 * mib;

constexpr std::size_t history_bytes = 12 * mib;

/// A fleet's holder must have time to ride out an election.
constexpr Millis fleet_min_ttl = 10s;
/// The fleet's clocks may gain or lose one part in this many against a node's. chrony slews a clock
/// by up to a twelfth, and may do so on both sides at once.
constexpr int fleet_drift_parts = 5;
/// A lock whose record in etcd is this large takes no more holders.
constexpr std::size_t fleet_record_bytes = 768 * kib;

// What one ordinary user may store through one fleet agent, and how fast.
constexpr std::size_t fleet_user_bytes_in_a_lock = 128 * kib;
constexpr std::size_t fleet_user_bytes = 2 * mib;
constexpr std::size_t fleet_user_burst_bytes = 32 * mib;
constexpr std::size_t fleet_user_bytes_a_second = 64 * kib;

constexpr Millis default_ttl = 1h;
constexpr Millis default_max_ttl = 30 * 24h;
constexpr std::int64_t default_max_holds = 1'000'000;
constexpr std::int64_t default_max_connections = 4096;
constexpr std::int64_t default_max_history = 100'000;
constexpr std::size_t default_max_memory = 1024 * mib;
constexpr std::size_t least_max_memory = 64 * mib;
constexpr std::int64_t default_reserve_mb = 22;

/// Returns how much of `limit` a caller may see in use. A tenth is kept for admins.
constexpr std::size_t share(std::size_t limit, bool admin) {
  return admin ? limit : std::max<std::size_t>(1, limit - (limit + 9) / 10);
}

}  // namespace nodelock::limits
