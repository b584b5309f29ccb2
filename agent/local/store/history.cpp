#include "agent/local/store/history.h"

#include <algorithm>

#include "agent/local/store/history_rows.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::local {
namespace {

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
    : database_(database), max_events_(max_events), salt_(random_number()) {}

std::uint64_t HistoryLog::key_of(const Entry& entry, Lookup lookup) const {
  const std::uint32_t owner = lookup == by_owner ? entry.owner_hash : 0;
  const std::uint64_t plain =
      lookup == by_token ? entry.token : std::uint64_t{entry.name_hash} << 32U | owner;
  return plain ^ salt_;
}

void HistoryLog::clear() {
  entries_.clear();
  endings_ = {};
  forgotten_ = bytes_ = 0;
  last_seq_ = 0;
}

void HistoryLog::load() {
  read_changes(database_, 0, INT64_MAX, [&](const core::Change& change) { add(change.event); });
}

void HistoryLog::add(const Event& event) {
  const std::size_t bytes =
      row_overhead_bytes + event.name.size() + event.owner.size() + event.reason.size();
  const Entry& entry = entries_.emplace_back(
      Entry{event.seq, event.token, hash(event.name), hash(event.owner, event.uid),
            static_cast<std::uint16_t>(bytes), core::ends_hold(event.kind)});
  bytes_ += entry.bytes;
  last_seq_ = event.seq;
  while (entries_.size() - forgotten_ > max_events_ || bytes_ > limits::history_bytes)
    forget_oldest();
}

void HistoryLog::forget_oldest() {
  const Entry& entry = entries_[forgotten_++];
  bytes_ -= entry.bytes;
  if (!entry.ends_hold) return;
  for (const Lookup lookup : {by_token, by_owner, by_name}) {
    auto& [last, up_to] = endings_[lookup];
    const auto found = entry.seq <= up_to ? last.find(key_of(entry, lookup)) : last.end();
    if (found != last.end() && found->second == entry.seq) last.erase(found);
  }
}

std::deque<HistoryLog::Entry>::iterator HistoryLog::first_from(std::int64_t seq) {
  return std::partition_point(entries_.begin() + static_cast<std::ptrdiff_t>(forgotten_),
                              entries_.end(), [&](const Entry& entry) { return entry.seq < seq; });
}

const HistoryLog::Endings& HistoryLog::endings_by(Lookup lookup) {
  Endings& endings = endings_[lookup];
  for (auto entry = first_from(endings.up_to + 1); entry != entries_.end(); ++entry) {
    if (entry->ends_hold) endings.last[key_of(*entry, lookup)] = entry->seq;
  }
  endings.up_to = last_seq_;
  return endings;
}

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

std::optional<core::Change> HistoryLog::read(std::int64_t seq) {
  std::optional<core::Change> found;
  read_changes(database_, seq, seq, [&](const core::Change& change) { found = change; });
  return found;
}

std::optional<core::Change> HistoryLog::ending(const std::string& name, const Selector& which,
                                               std::int64_t uid) {
  const Lookup lookup = which.token ? by_token : which.owner ? by_owner : by_name;
  const Entry wanted{0, which.token.value_or(0), hash(name), hash(which.owner.value_or(""), uid)};
  const auto& last = endings_by(lookup).last;
  const auto found = last.find(key_of(wanted, lookup));
  const auto change = found != last.end() ? read(found->second) : std::nullopt;
  return change && core::is_ending_of(change->event, name, which, uid) ? change : std::nullopt;
}

EventPage HistoryLog::page(const History& request) {
  const std::uint32_t name_hash = hash(request.name.value_or(""));
  const auto wanted = [&](const Entry& entry) {
    return !request.name || entry.name_hash == name_hash;
  };
  const auto oldest = first_from(0);
  auto entry = oldest;
  if (const auto from = parse_number(request.cursor.text)) {
    entry = first_from(*from);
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
    auto change = read(entry->seq);
    if (change && (!request.name || change->event.name == request.name)) {
      page.events.push_back(std::move(change->event));
    }
  }
  return page;
}

}  // namespace nodelock::local
