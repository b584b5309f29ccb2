#include "agent/fleet/survey.h"

#include "agent/core/lister.h"
#include "agent/core/tally.h"
#include "protocol/base/failure.h"
#include "protocol/os/system.h"

namespace nodelock::fleet {
namespace {

constexpr std::size_t keys_per_page = 256;
constexpr Micros tidy_pause = 20ms;

}  // namespace

Survey::Survey(Shared& shared, core::Ticket ticket, const Subject& request, Tidy tidy)
    : shared_(shared),
      ticket_(ticket),
      ping_(std::holds_alternative<Ping>(request)),
      listing_(std::holds_alternative<List>(request) ? std::optional(std::get<List>(request))
                                                     : std::nullopt),
      tidy_(std::move(tidy)),
      from_(listing_ ? core::Lister(*listing_).first_name() : ""),
      stats_(shared.counters),
      give_up_(shared.now + request_patience) {
  stats_.storage_errors = shared.etcd.failures();
}

bool Survey::poll() {
  std::optional<Result> result;
  if (const auto answer = call_ ? call_->take() : std::nullopt) {
    call_.reset();
    retry_at_ = shared_.now + retry_pause;
    if (answer->ranges.size() == 1 && shared_.time)
      result = take_page(answer->ranges.front(), *shared_.time);
  }
  if (!result && shared_.now >= give_up_) result = shared_.unavailable();
  if (result) {
    shared_.outcome.answers.push_back({ticket_, std::move(*result)});
    return true;
  }
  if (!call_ && shared_.now >= retry_at_ && shared_.etcd.ready() && shared_.time) {
    gateway::Range range =
        gateway::under(shared_.keys.locks() + (listing_ ? listing_->prefix : ""));
    range.key = shared_.keys.locks() + from_;
    range.limit = keys_per_page + 1;
    call_ = shared_.etcd.call(
        gateway::read({ping_ ? gateway::Range{shared_.keys.next_token()} : range}));
  }
  return false;
}

std::optional<Result> Survey::take_page(const std::vector<gateway::Entry>& entries,
                                        FleetTime time) {
  if (ping_) return Pong{std::string(version)};
  const auto name_of_key = [&](const gateway::Entry& entry) {
    return entry.key.substr(shared_.keys.locks().size());
  };
  core::Lister lister(listing_.value_or(List{}));
  Stats stats = stats_;
  bool outdated = false;
  bool has_room = true;
  for (const gateway::Entry& entry :
       std::span(entries).first(std::min(entries.size(), keys_per_page))) {
    const std::string name = name_of_key(entry);
    Snapshot snapshot{.revision = entry.revision};
    try {
      snapshot.record = decode_record(entry.key, entry.value);
    } catch (const Failure& failure) {
      if (ticket_ != 0) return failure.error();
      continue;
    }
    // As nobody, so that no waiter is served by this trial.
    const Identity bystander{shared_.self.rules, ~std::uint64_t{0}, shared_.self.keep_ended};
    if (const Draft trial = make_draft(name, snapshot, bystander, time, 1, {}, {}); trial.changed) {
      tidy_(name);
      outdated = outdated || !trial.outcome.changes.empty();
    }
    const core::View view{name, snapshot.record.lock, {time.now}, true};
    core::add_gauges(stats, view);
    has_room = has_room && listing_ && lister.add(view);
  }

  retry_at_ = shared_.now + tidy_pause;
  // A hold's end is written before it is shown, so look again once that is done.
  if (outdated) return std::nullopt;
  const bool more = entries.size() > keys_per_page;
  if (listing_) {
    if (more && has_room) lister.stop_before(name_of_key(entries.back()));
    return lister.take();
  }
  if (!more) return stats;
  stats_ = stats;
  from_ = name_of_key(entries.back());
  give_up_ = shared_.now + request_patience;
  return std::nullopt;
}

std::optional<BootTime> Survey::wake_at() const {
  return !call_ && shared_.etcd.ready() && shared_.time ? std::min(retry_at_, give_up_) : give_up_;
}

}  // namespace nodelock::fleet
