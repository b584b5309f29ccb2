#include "agent/local/store_writer.h"

#include <algorithm>

#include "protocol/base/text.h"

namespace nodelock::local {
namespace {

/// A backlog of any size goes in pieces that fit the WAL's reserve.
constexpr std::size_t rows_per_repair = 512;

bool is_about_halt(const Event& event) {
  return event.kind == EventKind::halted || event.kind == EventKind::resumed;
}

template <class T>
std::span<T> take(std::span<T>& items) {
  const auto piece = items.first(std::min(items.size(), rows_per_repair));
  items = items.subspan(piece.size());
  return piece;
}

}  // namespace

StoreWriter::StoreWriter(StoreSettings settings, Table& table, Logger log)
    : table_(table),
      log_(std::move(log)),
      store_(std::move(settings), [this](std::string_view name) -> core::Lock& {
        const auto entry = table_.find_or_add(name);
        if (entry->second.lock.idle()) loaded_.push_back(entry);
        return entry->second.lock;
      }) {}

const core::Lock* StoreWriter::find(const std::string& name) const {
  const auto entry = table_.all().find(name);
  return entry == table_.all().end() ? nullptr : &entry->second.lock;
}

Batch::HoldRow StoreWriter::hold_row(const std::string& name, Token token) const {
  const core::Lock* lock = find(name);
  return {&name, token, lock != nullptr ? lock->holds.find(token) : nullptr};
}

Batch::HaltRow StoreWriter::halt_row(const std::string& name) const {
  const core::Lock* lock = find(name);
  return {&name, lock != nullptr ? lock->halt.get() : nullptr};
}

bool StoreWriter::commit(std::span<const core::Change> changes, const Head& head) {
  Batch batch{.changes = changes, .head = head};
  batch.holds.reserve(changes.size());
  for (const auto& [event, at] : changes) {
    if (is_about_halt(event)) {
      batch.halts.push_back(halt_row(event.name));
    } else if (core::ends_hold(event.kind)) {
      batch.holds.push_back({&event.name, event.token, nullptr});
    } else {
      batch.holds.push_back(hold_row(event.name, event.token));
    }
  }
  try {
    if (rebuild_if_needed(head)) batch = {.changes = changes, .head = head};
    store_.commit(batch);
    return true;
  } catch (const Failure& failure) {
    mark_stale(changes);
    fail(failure);
    return false;
  }
}

bool StoreWriter::rebuild_if_needed(const Head& head) {
  const auto why = store_.needs_rebuild();
  if (!why) return false;
  log_(Priority::warning, format("{}; writing every hold again from memory", *why));
  store_.rebuild(head, [&](const LockVisitor& visit) {
    for (const auto& [name, entry] : table_.all()) visit(name, entry.lock);
  });
  return true;
}

void StoreWriter::mark_stale(std::span<const core::Change> changes) {
  for (const auto& [event, at] : changes) {
    if (is_about_halt(event)) {
      stale_halts_.insert(event.name);
    } else {
      stale_holds_.emplace(event.token, event.name);
    }
  }
}

void StoreWriter::defer(std::span<const core::Change> changes) {
  mark_stale(changes);
  backlog_.insert(backlog_.end(), changes.begin(), changes.end());
}

void StoreWriter::write_ahead() {
  if (backlog_.size() < rows_per_repair || failures_ > 0 || store_.needs_rebuild()) return;
  try {
    if (!std::exchange(prepared_, true)) store_.prepare();
    write_backlog(std::nullopt);
  } catch (const Failure& failure) {
    fail(failure);
  }
}

void StoreWriter::fail(const Failure& failure) {
  prepared_ = false;
  ++failures_;
  fault_ = Error{.code = Code::storage,
                 .message = format("the agent cannot store changes: {}", failure.what())};
  if (!std::exchange(reported_, true)) {
    log_(Priority::error, format("{}; they are refused until it can again", fault_->message));
  }
}

void StoreWriter::repair(const Head& head) {
  try {
    rebuild_if_needed(head);
    if (!std::exchange(prepared_, false)) store_.prepare();
    write_backlog(head);
  } catch (const Failure& failure) {
    fail(failure);
    return;
  }
  fault_.reset();
  if (std::exchange(reported_, false)) log_(Priority::info, "the store works again");
}

// A crash may come between any two pieces. So a halt goes before the end of its hold, an ended hold
// before one that is put back, and the anchor, with its boot id, after all that a reboot ended.
void StoreWriter::write_backlog(const std::optional<Head>& head) {
  std::vector<Batch::HaltRow> all_halts;
  all_halts.reserve(stale_halts_.size());
  for (const std::string& name : stale_halts_) all_halts.push_back(halt_row(name));
  for (std::span rest(all_halts); !rest.empty();) {
    const auto piece = take(rest);
    store_.commit({.halts = {piece.begin(), piece.end()}});
  }

  std::vector<Batch::HoldRow> all_holds;
  all_holds.reserve(stale_holds_.size());
  for (const auto& [token, name] : stale_holds_) all_holds.push_back(hold_row(name, token));
  std::partition(all_holds.begin(), all_holds.end(),
                 [](const auto& row) { return row.hold == nullptr; });
  std::span holds(all_holds);
  // An earlier repair may have got part of the way.
  std::erase_if(backlog_,
                [&](const core::Change& c) { return c.event.seq <= store_.history().last_seq(); });
  std::span<const core::Change> changes(backlog_);
  do {
    const auto piece = take(holds);
    Batch batch{.holds = {piece.begin(), piece.end()}, .changes = take(changes)};
    if (holds.empty() && changes.empty()) batch.head = head;
    store_.commit(batch);
  } while (!holds.empty() || !changes.empty());

  stale_halts_.clear();
  stale_holds_.clear();
  backlog_ = std::vector<core::Change>();
}

std::optional<core::Change> StoreWriter::ending(const std::string& name, const Selector& which,
                                                std::int64_t uid) {
  const auto latest = std::span(backlog_).last(std::min(backlog_.size(), rows_per_repair));
  if (auto change = core::last_ending(latest, name, which, uid)) return change;
  try {
    return store_.history().ending(name, which, uid);
  } catch (const Failure&) {
    return std::nullopt;
  }
}

std::optional<core::Instant> StoreWriter::oldest_grant() {
  try {
    return store_.oldest_grant();
  } catch (const Failure&) {
    return std::nullopt;
  }
}

Result StoreWriter::page(const History& request) {
  try {
    return store_.history().page(request);
  } catch (const Failure& failure) {
    return Error{.code = Code::storage,
                 .message = format("cannot read the history: {}", failure.what())};
  }
}

}  // namespace nodelock::local
