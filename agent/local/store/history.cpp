#include "agent/local/store/history.h"

#include <algorithm>

#include "agent/local/store/history_rows.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::local {
namespace {

constexpr unsigned bucket_bits = 15;
/// A chain is far shorter, unless someone has found keys that collide. Those then become unknown.
constexpr int longest_walk = 128;
constexpr std::size_t row_overhead_bytes = 48;
/// Deleting rows one commit at a time would write the oldest page again and again.
constexpr std::size_t least_purge = 256;
constexpr std::size_t most_purge = 768;

std::uint32_t hash(std::string_view text) {
  return static_cast<std::uint32_t>(std::hash<std::string_view>{}(text));
}

std::uint32_t hash(std::string_view owner, std::int64_t uid) {
  return hash(owner) ^ static_cast<std::uint32_t>(uid);
}

}  // namespace

HistoryLog::HistoryLog(Database& database, std::size_t max_events)
    : database_(database),
      max_events_(max_events),
      last_ending_(1U << bucket_bits),
      salt_(random_number() | 1U) {}

std::uint64_t HistoryLog::Entry::key(Way way) const {
  if (way == by_token) return token;
  return std::uint64_t{name_hash} << 32U | (way == by_owner ? owner_hash : 0);
}

std::uint64_t& HistoryLog::last_ending(Way way, std::uint64_t key) {
  // The ways share the table, but never a bucket.
  const std::uint64_t mixed = (key ^ key >> 29U) * salt_;
  return last_ending_[(mixed >> 32U) % (last_ending_.size() / ways) * ways + way];
}

void HistoryLog::clear() {
  entries_.clear();
  forgotten_ = bytes_ = 0;
}

void HistoryLog::load() {
  read_changes(database_, 0, INT64_MAX, [&](const core::Change& change) { add(change.event); });
}

void HistoryLog::add(const Event& event) {
  const std::size_t bytes =
      row_overhead_bytes + event.name.size() + event.owner.size() + event.reason.size();
  Entry& entry = entries_.emplace_back(Entry{event.seq,
                                             event.token,
                                             hash(event.name),
                                             hash(event.owner, event.uid),
                                             {},
                                             static_cast<std::uint16_t>(bytes)});
  ++added_;
  bytes_ += entry.bytes;
  last_seq_ = event.seq;
  for (const Way way : {by_token, by_owner, by_name}) {
    if (!core::ends_hold(event.kind)) break;
    std::uint64_t back = added_ - std::exchange(last_ending(way, entry.key(way)), added_);
    if (back >= entries_.size()) continue;
    // Only the last ending with a key is ever wanted, so a busy lock adds nothing to its chain.
    const Entry& previous = entries_[entries_.size() - 1 - back];
    if (previous.key(way) == entry.key(way))
      back = previous.back[way] == 0 ? 0 : back + previous.back[way];
    entry.back[way] = static_cast<std::uint32_t>(back < entries_.size() ? back : 0);
  }
  while (entries_.size() - forgotten_ > max_events_ || bytes_ > limits::history_bytes)
    forget_oldest();
}

void HistoryLog::forget_oldest() { bytes_ -= entries_[forgotten_++].bytes; }

bool HistoryLog::give_way() {
  while (forgotten_ < std::min(least_purge, entries_.size())) forget_oldest();
  return forgotten_ > 0;
}

std::size_t HistoryLog::purge(bool now) {
  const std::size_t rows = std::min(forgotten_, most_purge);
  if (rows < (now ? 1 : least_purge)) return 0;
  delete_changes(database_, 0, entries_[rows - 1].seq);
  return rows;
}

void HistoryLog::purged(std::size_t rows) {
  entries_.erase(entries_.begin(), entries_.begin() + static_cast<std::ptrdiff_t>(rows));
  forgotten_ -= rows;
}

std::optional<core::Change> HistoryLog::read(const Entry& entry) {
  std::optional<core::Change> found;
  read_changes(database_, entry.seq, entry.seq,
               [&](const core::Change& change) { found = change; });
  return found;
}

std::optional<core::Change> HistoryLog::ending(const std::string& name, const Selector& which,
                                               std::int64_t uid) {
  const Way way = which.token ? by_token : which.owner ? by_owner : by_name;
  const std::uint64_t key =
      Entry{0, which.token.value_or(0), hash(name), hash(which.owner.value_or(""), uid)}.key(way);
  std::uint64_t age = added_ - last_ending(way, key);
  for (int step = 0; step < longest_walk && age < entries_.size() - forgotten_; ++step) {
    const Entry& entry = entries_[entries_.size() - 1 - age];
    if (entry.key(way) == key) {
      const auto change = read(entry);
      return change && core::is_ending_of(change->event, name, which, uid) ? change : std::nullopt;
    }
    if (entry.back[way] == 0) break;
    age += entry.back[way];
  }
  return std::nullopt;
}

EventPage HistoryLog::page(const History& request) {
  const std::uint32_t name_hash = hash(request.name.value_or(""));
  const auto wanted = [&](const Entry& entry) {
    return !request.name || entry.name_hash == name_hash;
  };
  const auto oldest = entries_.begin() + static_cast<std::ptrdiff_t>(forgotten_);
  auto entry = oldest;
  if (const auto from = parse_number(request.cursor.text)) {
    entry =
        std::partition_point(oldest, entries_.end(), [&](const Entry& e) { return e.seq < *from; });
  } else if (request.last) {
    entry = entries_.end();
    for (std::int64_t left = *request.last; left > 0 && entry != oldest;)
      left -= wanted(*--entry) ? 1 : 0;
  }

  EventPage page;
  const auto most =
      std::min<std::size_t>(request.limit.value_or(limits::page_items), limits::page_items);
  for (std::size_t bytes = 0; entry != entries_.end(); ++entry) {
    if (!wanted(*entry)) continue;
    if (page.events.size() == most || bytes >= limits::page_bytes) {
      page.cursor.text = std::to_string(entry->seq);
      break;
    }
    bytes += entry->bytes + row_overhead_bytes;
    auto change = read(*entry);
    if (change && (!request.name || change->event.name == request.name)) {
      page.events.push_back(std::move(change->event));
    }
  }
  return page;
}

}  // namespace nodelock::local
