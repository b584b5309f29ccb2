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
  if (const core::Instant due = kept.lock.due(); due != kept.due) {
    if (kept.due != core::never) timers_.erase({kept.due, entry});
    if (due != core::never) timers_.emplace_hint(timers_.end(), due, entry);
    kept.due = due;
  }
  if (kept.lock.idle()) locks_.erase(entry);
}

core::Lock& Table::edit(Map::iterator entry) {
  if (!std::exchange(entry->second.edited, true)) edits_.push_back({entry, entry->second.lock});
  return entry->second.lock;
}

void Table::undo() {
  for (const Edit& edit : edits_) edit.entry->second.lock = edit.before;
}

void Table::accept() {
  for (const Edit& edit : edits_) {
    edit.entry->second.edited = false;
    reindex(edit.entry);
  }
  edits_.clear();
}

std::vector<Table::Map::iterator> Table::due_by(core::Instant now, std::size_t most) const {
  std::vector<Map::iterator> due;
  for (const auto& [at, entry] : timers_) {
    if (at > now || due.size() == most) break;
    due.push_back(entry);
  }
  return due;
}

}  // namespace nodelock::local
