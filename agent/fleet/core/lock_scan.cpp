#include "agent/fleet/core/lock_scan.h"

#include "agent/core/lister.h"
#include "protocol/base/failure.h"

namespace nodelock::fleet {
namespace {

constexpr std::size_t keys_per_page = 256;
constexpr std::int64_t most_waiters_counted = 16384;
constexpr Micros tidy_pause = 20ms;

void add_gauges(Stats& stats, const Record& record, core::Instant now) {
  for (const core::Hold& hold : record.holds) {
    if (hold.deadline <= now) continue;
    ++stats.holds;
    stats.oldest_hold = std::max(stats.oldest_hold, to_millis(now - hold.acquired));
  }
  stats.waiters += std::ssize(record.old_waiters);
  if (record.halt) ++stats.halted;
}

}  // namespace

LockScan::LockScan(Shared& shared, core::Ticket ticket, const Subject& subject, Tidy tidy)
    : MultiCallRequest(shared, ticket), tidy_(std::move(tidy)), stats_(shared.counters) {
  stats_.storage_errors = shared.link.failures();
  if (const auto* list = std::get_if<List>(&subject)) {
    listing_ = *list;
    from_ = core::Lister(*list).first_name();
  }
  if (!std::holds_alternative<Ping>(subject)) {
    read_page();
    return;
  }
  ask(kv::Read{{{shared.keys.next_token()}}}, Timing::with_time,
      [this](const kv::Reply&, FleetTime) { finish(Pong{NODELOCK_VERSION}); });
}

void LockScan::read_page(Micros after) {
  const Keys& keys = shared_.keys;
  const std::string prefix = listing_ ? listing_->prefix : "";
  const kv::Range records{keys.locks() + from_, kv::under(keys.locks() + prefix).end,
                          keys_per_page + 1};
  const kv::Range waiters{keys.queues() + from_, kv::under(keys.queues() + prefix).end,
                          listing_ ? most_waiters_counted : 1, true};
  ask(
      kv::Read{{records, waiters}}, Timing::with_time_if_found,
      [this](const kv::Reply& reply, FleetTime time) { take_page(reply, time); }, after);
}

/// The record as it is after all that time has ended. Returns nullopt if it is damaged.
std::optional<Record> LockScan::present_record(const kv::Entry& entry, FleetTime time) {
  const std::string name = entry.key.substr(shared_.keys.locks().size());
  Snapshot snapshot{.record_revision = entry.revision};
  try {
    snapshot.record = decode_record(entry.key, entry.value);
    validate(Status{.name = name});
  } catch (const Failure& failure) {
    damaged_.push_back(failure.code() == Code::storage
                           ? failure.what()
                           : printable(format("the key {} in etcd names no lock", entry.key)));
    return std::nullopt;
  }
  RecordUpdate update = update_record({name, snapshot, shared_.self, time, shared_.now});
  if (shared_.now >= shared_.read_only_until) {
    if (update.changed || !update.record.old_waiters.empty()) tidy_(name);
    outdated_ = outdated_ || !update.changes.empty();
  }
  return std::move(update.record);
}

void LockScan::take_page(const kv::Reply& reply, FleetTime time) {
  const std::vector<kv::Entry>& entries = reply.ranges[0].entries;
  const std::size_t name_starts = shared_.keys.locks().size();
  std::map<std::string, std::size_t> waiting;
  for (const kv::Entry& waiter : reply.ranges[1].entries) {
    ++waiting[waiter.key.substr(0, waiter.key.find('\0')).substr(shared_.keys.queues().size())];
  }

  core::Lister lister(listing_.value_or(List{}));
  Stats stats = stats_;
  if (from_.empty()) stats.waiters += reply.ranges[1].count;
  bool has_room = true;
  outdated_ = false;
  damaged_.clear();
  for (std::size_t i = 0; i < std::min(entries.size(), keys_per_page) && has_room; ++i) {
    const auto record = present_record(entries[i], time);
    if (!record) continue;
    const std::string name = entries[i].key.substr(name_starts);
    add_gauges(stats, *record, time.now);
    has_room = !listing_ || lister.add({name, record->lock(), {time.now}, true},
                                       waiting[name] + record->old_waiters.size());
  }
  // A hold's end is written before it is shown, so look again once that is done.
  if (outdated_ && ticket() != 0) return read_page(tidy_pause);

  const bool more = entries.size() > keys_per_page;
  if (listing_) {
    if (more && has_room) lister.come_back_to(entries.back().key.substr(name_starts));
    HoldPage page = lister.take();
    if (!damaged_.empty()) page.damaged = damaged_;
    return finish(std::move(page));
  }
  if (!more) return finish(stats);
  stats_ = stats;
  from_ = entries.back().key.substr(name_starts);
  record_progress();
  read_page();
}

}  // namespace nodelock::fleet
