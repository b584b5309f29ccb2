// A session's round with etcd: read, draft, compare-and-swap, and find out what came of it.
#include <algorithm>

#include "agent/core/tally.h"
#include "agent/fleet/session.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"

namespace nodelock::fleet {
namespace {

constexpr std::size_t most_new_per_write = 64;

}  // namespace

std::vector<gateway::Range> Session::reads() const {
  gateway::Range agents = gateway::under(shared_.keys.agents());
  agents.keys_only = true;
  return {{key()}, {shared_.keys.next_token()}, agents};
}

void Session::start_call() {
  if (!shared_.etcd.ready() || !shared_.time) {
    if (!troubled_since_) troubled_since_ = shared_.now;
    return;
  }
  if (write_) {
    call_ = shared_.etcd.call(write_->query);
    return;
  }
  std::size_t taken = 0;
  for (auto& [ticket, pending] : pending_) {
    if (!pending.covered && ++taken <= most_new_per_write) pending.covered = true;
  }
  stale_ = taken > most_new_per_write;
  if (!write_on_last_view(*shared_.time)) call_ = shared_.etcd.call(gateway::read(reads()));
}

/// Saves the read where a change is wanted anyway: the swap itself checks the view.
bool Session::write_on_last_view(FleetTime time) {
  if (seen_ == 0 || troubled_since_ || shared_.tokens.busy ||
      !snapshot_.record.lock.waiters.empty())
    return false;
  Write write = plan(time);
  if (write.draft.outcome.changes.empty() || write.draft.has_own_waiters) return false;
  begin_write(std::move(write), false, time.now);
  start_call();
  return true;
}

Session::Write Session::plan(FleetTime time) const {
  Write write{.draft = draft(time), .withdrawn = withdrawn_, .started = shared_.now};
  write.takes_tokens = write.draft.next_token != first_token();
  for (const auto& [ticket, pending] : pending_) {
    if (pending.covered) write.decided.push_back(ticket);
  }
  return write;
}

void Session::on_failure(const std::string& error) {
  if (!troubled_since_) troubled_since_ = shared_.now;
  retry_at_ = shared_.now + retry_pause;
  stale_ = true;
  // This write can never succeed from now on, and the next read shows whether it had.
  if (write_ && error.find("lease not found") != std::string::npos)
    write_->query = gateway::read(reads());
}

void Session::on_answer(const gateway::Answer& answer) {
  troubled_since_.reset();
  const bool swapped = write_ && answer.succeeded && answer.ranges.empty();
  if (swapped) {
    seen_ = answer.revision;
    snapshot_ = {write_->draft.record, snapshot_.bytes,
                 write_->draft.record.empty() ? 0 : answer.revision};
    TokenDesk& tokens = shared_.tokens;
    if (write_->takes_tokens && answer.revision > tokens.revision)
      tokens = {write_->draft.next_token, answer.revision, true};
  } else {
    accept_read(answer);
  }
  if (!write_) {
    fresh_ = true;
    return;
  }
  const auto& marks = snapshot_.record.marks;
  const bool applied = swapped || std::any_of(marks.begin(), marks.end(), [&](const Mark& mark) {
                         return mark.agent == shared_.self.agent && mark.write == write_->number;
                       });
  if (applied) {
    core::count_commit(shared_.counters, shared_.now - write_->started);
    conclude(*write_);
  }
  fresh_ = !swapped;
  end_write();
}

void Session::accept_read(const gateway::Answer& answer) {
  if (answer.ranges.size() != reads().size())
    throw Failure(Code::unavailable, "etcd's answer is incomplete");
  const auto one = [&](std::size_t i) {
    return answer.ranges[i].empty() ? gateway::Entry{} : answer.ranges[i].front();
  };
  const gateway::Entry record = one(0);
  const gateway::Entry counter = one(1);
  std::set<std::uint64_t> agents;
  for (const gateway::Entry& entry : answer.ranges[2]) {
    agents.insert(
        parse_number(std::string_view(entry.key).substr(shared_.keys.agents().size())).value_or(0));
  }
  snapshot_ = {decode_record(key(), record.value), record.value.size(), record.revision,
               std::move(agents)};
  seen_ = answer.revision;

  const auto next = counter.revision == 0 ? 1 : parse_number(counter.value);
  if (!next)
    throw Failure(Code::storage,
                  format("the key {} in etcd is not a number", printable(counter.key)));
  // An older view than the desk's only costs a failed swap, and after a restore it is the right
  // one.
  TokenDesk& tokens = shared_.tokens;
  if (counter.revision >= tokens.revision || write_) tokens.revision = counter.revision;
  tokens.next = std::max(tokens.next, *next);
}

/// Above the holds too, in case someone has removed the counter.
Token Session::first_token() const {
  const auto& holds = snapshot_.record.lock.holds;
  return std::max(shared_.tokens.next, holds.empty() ? 0 : holds.back().token + 1);
}

void Session::decide() {
  if (!shared_.time) {
    fresh_ = false;
    stale_ = true;
    return;
  }
  Write write = plan(*shared_.time);
  const bool present = snapshot_.agents && snapshot_.agents->contains(shared_.self.agent);
  const bool announces = write.draft.has_own_waiters && !present;
  if (announces) shared_.presence.want();
  needs_lease_ = announces && shared_.presence.lease() == 0;
  if (needs_lease_ || (write.takes_tokens && shared_.tokens.busy)) {
    if (!troubled_since_) troubled_since_ = shared_.now;
    return;
  }

  fresh_ = false;
  troubled_since_.reset();
  if (write.draft.changed || announces) {
    begin_write(std::move(write), announces, shared_.time->now);
  } else {
    conclude(write);
  }
}

void Session::begin_write(Write write, bool announces, core::Instant now) {
  const std::uint64_t agent = shared_.self.agent;
  Record& record = write.draft.record;
  write.number = ++shared_.last_write;
  if (!record.empty() || !write.draft.outcome.changes.empty()) {
    std::erase_if(record.marks, [&](const Mark& mark) { return mark.agent == agent; });
    record.marks.push_back({agent, write.number, now});
  }
  std::vector<gateway::Unchanged> conditions{{key(), snapshot_.revision}};
  std::vector<gateway::Put> changes{
      {key(), record.empty() ? std::nullopt : std::optional(encode(record))}};
  if (write.takes_tokens) {
    shared_.tokens.busy = true;
    conditions.push_back({shared_.keys.next_token(), shared_.tokens.revision});
    changes.push_back({shared_.keys.next_token(), std::to_string(write.draft.next_token)});
  }
  if (announces)
    changes.push_back({format("{}{}", shared_.keys.agents(), agent), "", shared_.presence.lease()});
  write.query = gateway::compare_and_swap(conditions, changes, reads());
  for (auto& [ticket, pending] : pending_) {
    pending.written = pending.written ||
                      (pending.covered && std::holds_alternative<Acquire>(pending.asked.request));
  }
  write_ = std::move(write);
}

void Session::end_write() {
  if (write_ && write_->takes_tokens) shared_.tokens.busy = false;
  write_.reset();
}

Draft Session::draft(FleetTime time) const {
  std::vector<const Asked*> requests;
  for (const auto& [ticket, pending] : pending_) {
    if (pending.covered) requests.push_back(&pending.asked);
  }
  return make_draft(name_, snapshot_, shared_.self, time, first_token(), requests, withdrawn_);
}

}  // namespace nodelock::fleet
