#include "agent/fleet/record/record_update.h"

#include <algorithm>

#include "protocol/base/text.h"

namespace nodelock::fleet {
namespace {

constexpr std::size_t most_endings = 16;
/// A write's id is kept for longer than any request stays unanswered.
constexpr Micros write_id_lifetime = 15s;

class RecordUpdater {
 public:
  explicit RecordUpdater(const UpdateInput& input)
      : in_(input),
        update_{.record = input.snapshot.record},
        lock_(input.snapshot.record.lock()),
        context_{.rules = input.self.rules,
                 .recall = [this](const std::string&, const Selector& which,
                                  const core::Party& party) { return recall(which, party); },
                 .moment = {input.time.now},
                 .uncertainty = input.time.uncertainty,
                 .usage = {.next_token = input.next_token,
                           .holds = lock_.holds.size(),
                           .halts = lock_.halt ? 1U : 0U},
                 .fleet = true},
        decision_(input.name, lock_, context_, outcome_),
        bytes_(input.snapshot.bytes.size()) {
    for (const core::Hold& hold : lock_.holds)
      context_.usage.bytes += core::bytes_of(input.name, hold);
  }

  RecordUpdate make() && {
    for (const core::Ticket ticket : in_.withdrawn) decision_.withdraw(ticket);
    decision_.settle();
    // Those that may wait come last, so that they see what the others have changed.
    for (const bool may_wait : {false, true}) {
      for (const Asked* asked : in_.requests) {
        if ((wait_of(asked->request) != nullptr) == may_wait) decide(*asked);
      }
    }
    judge_queue();
    finish_record();
    plan_tidying();
    return std::move(update_);
  }

 private:
  void decide(const Asked& asked);
  std::optional<std::size_t> ahead_of(const Asked& asked) const;
  std::optional<Error> check_holder(const Asked& asked);
  std::optional<Error> check_size(const Asked& asked, const Result& result);
  std::size_t bytes_of_holds(const core::Party& party) const;
  void add_waiters(LockStatus& status, const Status& request) const;
  void judge_queue();
  std::optional<core::Change> recall(const Selector& which, const core::Party& party);
  void remember_endings();
  void finish_record();
  void plan_tidying();

  const UpdateInput& in_;
  RecordUpdate update_;
  core::Lock lock_;
  core::Context context_;
  core::Outcome outcome_;
  core::Decision decision_;
  std::size_t bytes_;
  std::size_t remembered_ = 0;
};

/// Returns how many waiters are ahead, or nullopt if this waiter need not be decided now.
std::optional<std::size_t> RecordUpdater::ahead_of(const Asked& asked) const {
  const Snapshot& snapshot = in_.snapshot;
  if (asked.key.empty())
    return update_.newcomers.size() + (snapshot.queue ? snapshot.queue->count : 0);
  if (snapshot.place && snapshot.place->key == asked.key) return snapshot.place->ahead;

  const auto& owner = std::get<Acquire>(asked.request).owner;
  const bool holds =
      lock_.holds.find_by<core::ByOwner>(core::ByOwner::of(owner, asked.caller.party)) != nullptr;
  if (!holds && !lock_.halt && in_.now < asked.gives_up()) return std::nullopt;
  return 1 + (snapshot.place ? snapshot.place->ahead : 0);
}

/// The rules get each request as one that does not wait. The waiting is done here, in the queue.
void RecordUpdater::decide(const Asked& asked) {
  const auto ahead = ahead_of(asked);
  if (!ahead) return;
  if (auto refusal = check_holder(asked))
    return update_.answers.push_back({asked.ticket, *refusal});

  Request request = asked.request;
  if (Millis* wait = wait_of(request)) *wait = 0ms;
  const Token next_token = context_.usage.next_token;
  const std::size_t changes = outcome_.changes.size();
  outcome_.undo.clear();
  context_.waiting_elsewhere = *ahead;
  decision_.decide(asked.ticket, asked.caller, request);
  Result result = std::move(outcome_.answers.back().result);

  if (auto refusal = outcome_.changes.size() > changes ? check_size(asked, result) : std::nullopt) {
    std::for_each(outcome_.undo.rbegin(), outcome_.undo.rend(), [](const auto& step) { step(); });
    outcome_.changes.resize(changes);
    context_.usage.next_token = next_token;
    result = *refusal;
  }
  if (context_.usage.next_token != next_token && *ahead == 0) {
    (asked.key.empty() ? update_.grants_to_newcomer : update_.grants_to_head) = true;
  }
  // Even the repeat of a grant is written. Otherwise a release that has timed out could land later.
  if (std::holds_alternative<Acquire>(request) && std::holds_alternative<HoldInfo>(result))
    update_.changed = true;

  if (auto* status = std::get_if<LockStatus>(&result))
    add_waiters(*status, std::get<Status>(request));

  auto* error = std::get_if<Error>(&result);
  // After a lost answer, a client recognises its own release by `ago`, so `ago` must not be
  // overstated.
  if (error != nullptr && error->ago && std::holds_alternative<Release>(request)) {
    error->ago = std::max(*error->ago - to_millis(in_.time.uncertainty - allowed_skew), 0ms);
  }
  if (error == nullptr || error->code != Code::busy || in_.now >= asked.gives_up()) {
    update_.answers.push_back({asked.ticket, std::move(result)});
  } else if (const auto* acquire = std::get_if<Acquire>(&request);
             acquire != nullptr && asked.key.empty()) {
    update_.newcomers.emplace_back(
        asked.ticket,
        core::Waiter{.terms = decision_.terms_of(asked.caller, *acquire), .since = in_.time.now});
  }
}

/// After a restart, an agent takes over its node's holds. It must not take over a hold from another
/// running agent that has the same node id.
std::optional<Error> RecordUpdater::check_holder(const Asked& asked) {
  const auto owner = std::visit(
      [](const auto& r) -> std::optional<std::string> {
        if constexpr (requires { r.which; }) return r.which.owner;
        if constexpr (requires { r.owner; }) return r.owner;
        return std::nullopt;
      },
      asked.request);
  const core::Hold* hold =
      owner ? lock_.holds.find_by<core::ByOwner>(core::ByOwner::of(*owner, asked.caller.party))
            : nullptr;
  if (hold == nullptr || hold->terms.party.node->agent == asked.caller.party.node->agent)
    return std::nullopt;

  const DuplicateAgent duplicate = in_.duplicate(asked);
  if (duplicate == DuplicateAgent::unknown) update_.needs_duplicate_check = asked.ticket;
  if (duplicate == DuplicateAgent::alive) {
    return Error{
        .code = Code::conflict,
        .message = format(
            "hold {} of {} on {} was taken through another running agent that has this node's id, "
            "as a cloned machine does; give each nodelock-fleetd its own id with --node",
            hold->token, printable(*owner), in_.name),
        .name = in_.name};
  }
  if (scope_of(asked.request) == Scope::change_lock) {
    // An agent that was only frozen then finds that the hold is no longer its own.
    core::Hold adopted = lock_.holds.take(hold->token).value();
    adopted.terms.party = asked.caller.party;
    lock_.holds.add(std::move(adopted));
    update_.changed = true;
  }
  return std::nullopt;
}

std::size_t RecordUpdater::bytes_of_holds(const core::Party& party) const {
  Record own;
  for (const core::Hold& hold : lock_.holds) {
    if (hold.terms.party == party) own.holds.push_back(hold);
  }
  return encode(own).size();
}

/// The store would refuse a record that is too large, whoever wrote it next.
std::optional<Error> RecordUpdater::check_size(const Asked& asked, const Result& result) {
  const auto* info = std::get_if<HoldInfo>(&result);
  const auto* release = std::get_if<Release>(&asked.request);
  const bool grows =
      info != nullptr && (info->created == true ||
                          (info->releasing && release != nullptr && !release->reason.empty()));
  if (!grows) return std::nullopt;
  const std::size_t bytes = encode(Record{.holds = {*lock_.holds.find(info->token)}}).size();
  if (!asked.caller.admin &&
      bytes_of_holds(asked.caller.party) > limits::fleet_user_bytes_in_a_lock) {
    return Error{
        .code = Code::limit,
        .message = format(
            "your holds on {} take {} KiB, which is the limit for a user who is not an admin",
            in_.name, limits::fleet_user_bytes_in_a_lock / limits::kib)};
  }
  if (bytes_ + bytes <= limits::share(in_.self.record_bytes, asked.caller.admin)) {
    bytes_ += bytes;
    return std::nullopt;
  }
  return Error{.code = Code::limit,
               .message = format("the holds of {} fill its record, so they can take no more room",
                                 in_.name)};
}

void RecordUpdater::add_waiters(LockStatus& status, const Status& request) const {
  const std::size_t most = request.which.any() ? limits::page_items : limits::waiters_beside_a_hold;
  const auto add = [&](const std::optional<core::Waiter>& waiter) {
    if (waiter && status.waiters.size() < most)
      status.waiters.push_back(decision_.view().info(*waiter));
  };
  const QueueView queue = in_.snapshot.queue.value_or(QueueView{});
  for (const QueueView::Entry& entry : queue.entries) add(decode_waiter(entry.value));
  const auto left_out = queue.count - std::ssize(status.waiters);
  if (left_out > 0) status.more_waiters = left_out;
}

void RecordUpdater::judge_queue() {
  update_.has_room = lock_.halt || lock_.holds.empty() || decision_.fits(lock_.holds.front().terms);
  const auto& queue = in_.snapshot.queue;
  if (!update_.has_room || !queue || queue->first().value.empty()) return;
  const auto head = decode_waiter(queue->first().value);
  update_.head_has_turn = lock_.halt || !head || decision_.fits(head->terms);
}

std::optional<core::Change> RecordUpdater::recall(const Selector& which, const core::Party& party) {
  remember_endings();
  const auto& endings = update_.record.endings;
  for (auto ending = endings.rbegin(); ending != endings.rend(); ++ending) {
    core::Change change = ending->change;
    change.event.name = in_.name;
    change.event.at = WallTime{change.at.time_since_epoch()};
    if (core::is_ending_of(change.event, in_.name, which, party.uid) &&
        (!which.owner || ending->node == party.node->id))
      return change;
  }
  return std::nullopt;
}

/// Adds the endings that the record does not have yet.
void RecordUpdater::remember_endings() {
  const auto& before = in_.snapshot.record.holds;
  for (; remembered_ < outcome_.changes.size(); ++remembered_) {
    const core::Change& change = outcome_.changes[remembered_];
    if (!core::ends_hold(change.event.kind)) continue;
    const auto hold = std::partition_point(before.begin(), before.end(), [&](const core::Hold& h) {
      return h.token < change.event.token;
    });
    const auto& node = hold != before.end() ? hold->terms.party.node : in_.self.node;
    Ending& ending = update_.record.endings.emplace_back(Ending{change, node ? node->id : ""});
    if (change.event.kind != EventKind::revoked) ending.change.event.reason.clear();
  }
}

void RecordUpdater::finish_record() {
  remember_endings();
  Record& record = update_.record;
  const core::Instant now = in_.time.now;
  auto& endings = record.endings;
  if (endings.size() > most_endings) endings.erase(endings.begin(), endings.end() - most_endings);
  std::erase_if(endings,
                [&](const Ending& ending) { return ending.change.at < now - in_.self.keep_ended; });
  std::erase_if(record.write_ids,
                [&](const WriteId& id) { return id.at < now - write_id_lifetime; });

  const auto same_grant = [](const core::Hold& a, const core::Hold& b) {
    return a.unconfirmed == b.unconfirmed;
  };
  const bool confirmed = !std::equal(lock_.holds.begin(), lock_.holds.end(), record.holds.begin(),
                                     record.holds.end(), same_grant);
  record.holds.assign(lock_.holds.begin(), lock_.holds.end());
  record.halt = lock_.halt ? std::optional(*lock_.halt) : std::nullopt;
  update_.changed = update_.changed || confirmed || !outcome_.changes.empty() ||
                    (!in_.snapshot.version.empty() && record.empty());
  update_.changes = std::move(outcome_.changes);
  update_.next_token = context_.usage.next_token;
  lock_.unsettled = false;
  update_.due = lock_.due(in_.time.uncertainty);
}

void RecordUpdater::plan_tidying() {
  const Record& record = update_.record;
  const std::string& node = in_.self.node->id;
  for (const core::Hold& hold : record.holds) {
    const auto& holder = hold.terms.party.node;
    if (holder && holder->id == node)
      update_.tidy_at = std::min(update_.tidy_at, hold.deadline + in_.self.keep_ended);
  }
  const bool ended_here = !record.endings.empty() && record.endings.back().node == node;
  const bool wrote_last =
      !record.write_ids.empty() && record.write_ids.back().agent == in_.self.node->agent;
  // A record with nothing but the ids of writes names no node, so whoever sees it clears it away.
  const bool is_ours = record.endings.empty() || ended_here || wrote_last || update_.changed;
  const bool is_gone = record.empty() && update_.changes.empty();
  if (record.holds.empty() && !record.halt && is_ours && !is_gone) {
    const Micros kept = record.endings.empty() ? 0s : in_.self.keep_ended;
    update_.tidy_at = in_.time.now + std::max(kept, write_id_lifetime);
  }
}

}  // namespace

BootTime Asked::gives_up() const {
  const Millis* wait = wait_of(request);
  if (wait == nullptr) return arrived;
  return *wait == wait_forever ? BootTime::max() : arrived + *wait;
}

RecordUpdate update_record(const UpdateInput& input) { return RecordUpdater(input).make(); }

}  // namespace nodelock::fleet
