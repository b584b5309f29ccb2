#include "agent/local/table.h"

#include <utility>

namespace nodelock::local {

Table::Map::iterator Table::find_or_add(std::string_view name) {
  const auto at = locks_.lower_bound(name);
  if (at != locks_.end() && at->first == name) return at;
  return locks_.emplace_hint(at, name, Entry{.serial = ++last_serial_});
}

void Table::reindex(Map::iterator entry) {
  Entry& kept = entry->second;
  const core::Instant due = kept.lock.idle() ? core::never : kept.lock.due();
  const bool urgent = kept.lock.queue && kept.lock.queue->has_admin;
  if (due != kept.due || urgent != kept.urgent) {
    if (kept.due != core::never) (kept.urgent ? urgent_timers_ : timers_).erase({kept.due, entry});
    auto& timers = urgent ? urgent_timers_ : timers_;
    if (due != core::never) timers.emplace_hint(timers.end(), due, entry);
    kept.due = due;
    kept.urgent = urgent;
  }
  if (kept.lock.idle()) locks_.erase(entry);
}

core::Lock& Table::edit(Map::iterator entry) {
  if (!std::exchange(entry->second.edited, true)) edits_.push_back(entry);
  return entry->second.lock;
}

void Table::accept() {
  for (const auto entry : edits_) {
    entry->second.edited = false;
    reindex(entry);
  }
  edits_.clear();
}

core::Instant Table::next_due() const {
  const auto first = [](const auto& timers) {
    return timers.empty() ? core::never : timers.begin()->first;
  };
  return std::min(first(urgent_timers_), first(timers_));
}

std::vector<Table::Map::iterator> Table::due_by(core::Instant now, std::size_t most) const {
  std::vector<Map::iterator> due;
  for (const auto* timers : {&urgent_timers_, &timers_}) {
    for (const auto& [at, entry] : *timers) {
      if (at > now || due.size() == most) break;
      due.push_back(entry);
    }
  }
  return due;
}

}  // namespace nodelock::local
