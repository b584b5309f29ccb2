#include "cli/fleetlock/core/slot_request.h"

#include "cli/rollout/orders/notes.h"
#include "cli/rollout/report/history.h"
#include "cli/rollout/slots/objections.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"

namespace nodelock::fleetlock {
namespace {

using rollout::Cause;
using rollout::fleetlock_owner;
using rollout::NodeState;

constexpr const char* slot_reason = "a FleetLock client asked to reboot";
/// A node that was refused asks again in about five minutes.
constexpr Millis silent_after = 30min;

}  // namespace

SlotRequest::SlotRequest(const rollout::SlotSettings& settings, Call call, WallTime wall,
                         BootTime now)
    : settings_(settings),
      call_(std::move(call)),
      lock_(settings.lock_of(call_.group.name)),
      wall_(wall),
      now_(now) {}

std::optional<Request> SlotRequest::next() const {
  if (!writes_.empty()) return writes_.front();
  switch (step_) {
    case Step::own_hold:
      return Status{lock_, {.owner = fleetlock_owner, .on_behalf_of = call_.id}};
    case Step::orders:
    case Step::last_orders:
      return orders_->next();
    case Step::lock:
      return Status{lock_};
    case Step::acquire:
      return Acquire{.name = lock_,
                     .owner = fleetlock_owner,
                     .ttl = settings_.lock_ttl,
                     .reason = slot_reason,
                     .slots = slots_,
                     .on_expiry = settings_.expiry_of_holds(),
                     .on_behalf_of = call_.id};
    case Step::count_nodes:
    case Step::count:
    case Step::last_count:
      return rows_->next();
    case Step::own_row:
      return ReadNotes{.topic = rollout::rows_topic, .id = note_id()};
    case Step::history:
      return ReadNotes{.topic = rollout::history_topic, .id = note_id()};
    case Step::done:
      break;
  }
  return std::nullopt;
}

void SlotRequest::take(const Result& answer) {
  if (!writes_.empty()) return on_write(answer);
  switch (step_) {
    case Step::own_hold:
      return on_own_hold(answer);
    case Step::orders:
    case Step::last_orders:
      orders_->take(answer);
      if (!orders_->next()) on_orders();
      return;
    case Step::lock:
      return on_lock(answer);
    case Step::acquire:
      return on_grant(answer);
    case Step::own_row:
      return on_own_row(answer);
    case Step::history:
      return on_history(answer);
    default:
      rows_->take(answer);
      if (!rows_->next()) on_rows();
  }
}

/// Each write relies on those before it. A node that is told of a failure asks again.
void SlotRequest::on_write(const Result& answer) {
  writes_.pop_front();
  const Error* error = error_in(answer);
  if (error == nullptr || error->code == Code::not_held) return;
  writes_.clear();
  if (step_ != Step::done) return turn_away(*error);
  log_.push_back(format("cannot report on {}: {}", call_.id, error->message));
}

void SlotRequest::on_own_hold(const Result& answer) {
  // A conflict means that only other nodes have a slot.
  const Error* error = error_in(answer);
  if (error != nullptr && error->code != Code::not_held && error->code != Code::conflict)
    return turn_away(*error);
  if (error == nullptr) hold_ = std::get<LockStatus>(answer).holds.at(0);
  if (call_.kind == Call::Kind::steady_state) {
    step_ = Step::own_row;
    return;
  }
  // A node that gets 200 must have the time to reboot, and a deadline is never moved for it.
  if (hold_ && !hold_->releasing && hold_->remaining < settings_.lock_ttl / 2) {
    post(row(NodeState::ready));
    release("less than half of its time was left");
  }
  hold_.reset();
  if (const auto freeze = freeze_objection(settings_.calendar, wall_))
    return defer(*freeze, "frozen");
  if (const auto window = window_objection(settings_.calendar, wall_))
    return defer(*window, "outside_window");
  read_orders(Step::orders);
}

/// A pause and a halt also stop a node that has its slot already, and asks again.
void SlotRequest::on_orders() {
  const rollout::Orders& orders = orders_->orders();
  if (orders.error) return turn_away(*orders.error);
  if (const auto pause = pause_objection(orders, {call_.id, {call_.group.name}}))
    return defer(*pause, "paused");
  step_ = step_ == Step::orders ? Step::lock : Step::done;
  if (step_ == Step::done && hold_->created == true)
    log_.push_back(format("{} has a slot of {}, with token {}", call_.id, lock_, hold_->token));
}

/// Nodes may disagree on a limit. Whoever finds the lock free sets its number of slots.
void SlotRequest::on_lock(const Result& answer) {
  const Error* error = error_in(answer);
  if (error != nullptr && error->code != Code::not_held) return turn_away(*error);
  const bool is_free = error != nullptr || std::get<LockStatus>(answer).holds.empty();
  if (is_free && call_.group.is_share) return read_rows(Step::count_nodes);
  slots_ =
      is_free ? call_.group.slots : std::get<LockStatus>(answer).holds.front().slots.value_or(1);
  step_ = Step::acquire;
}

void SlotRequest::on_grant(const Result& answer) {
  if (const Error* error = error_in(answer)) return turn_away(*error);
  hold_ = std::get<HoldInfo>(answer);
  read_rows(Step::count);
}

void SlotRequest::on_rows() {
  const rollout::Picture& picture = rows_->picture();
  if (picture.error) return turn_away(*picture.error);
  const rollout::Seeker seeker{.guest = call_.id, .owner = fleetlock_owner};
  const rollout::Census census(settings_, picture, orders_->orders(), seeker, now_, wall_);
  if (step_ == Step::count_nodes) {
    slots_ = census.limit_of(call_.group);
    step_ = Step::acquire;
    return;
  }

  const rollout::Room room = census.with_slot(call_.group);
  const auto is_own = [&](const rollout::Slot& slot) {
    return slot.hold.name == lock_ && slot.hold.token == hold_->token && !slot.has_ended;
  };
  const auto is_halted = [&](const HaltInfo& halt) { return halt.name == lock_; };
  if (std::any_of(picture.halts.begin(), picture.halts.end(), is_halted))
    return turn_away({Code::halted, format("{} is halted", lock_)});
  if (std::none_of(picture.slots.begin(), picture.slots.end(), is_own))
    return turn_away({Code::busy, "this node's slot has ended"});
  if (room.free() <= 0) return defer(no_room(room), "busy");
  if (step_ == Step::last_count) return read_orders(Step::last_orders);

  rollout::Row leaving = row(NodeState::rebooting);
  leaving.owner = fleetlock_owner;
  leaving.spell = hold_->token;
  leaving.absence = {fleetlock_owner, {lock_}, hold_->acquired, slot_reason};
  post(leaving);
  read_rows(Step::last_count);
}

/// The row is posted before the release. Otherwise the node would look lost.
void SlotRequest::on_own_row(const Result& answer) {
  const Error* error = error_in(answer);
  if (error != nullptr) return turn_away(*error);
  if (hold_ && hold_->releasing) hold_.reset();

  std::optional<rollout::PastAttempt> attempt;
  if (hold_) {
    attempt = {.number = hold_->token,
               .reason = slot_reason,
               .began = hold_->acquired,
               .ended = std::max(wall_, hold_->acquired)};
  } else if (!std::get<NotePage>(answer).notes.empty()) {
    if (const auto lost =
            lost_attempt_of(rollout::row_in(std::get<NotePage>(answer).notes.front()), wall_)) {
      attempt = lost->attempt;
      attempt->outcome = rollout::Outcome::late;
    }
  }
  if (attempt) {
    attempt->out_of_service = to_millis(attempt->ended - attempt->began);
    writes_.emplace_back(note_of(rollout::NodeAttempt{call_.id, {call_.group.name}, *attempt},
                                 note_id(),
                                 std::to_string(attempt->began.time_since_epoch().count())));
  }
  post(row(NodeState::idle));
  if (hold_) release("back in a steady state", settings_.release_delay);
  step_ = Step::history;
}

/// The slot is free by now, so no failure changes the answer.
void SlotRequest::on_history(const Result& answer) {
  step_ = Step::done;
  if (hold_) log_.push_back(format("{} has given back its slot of {}", call_.id, lock_));
  if (error_in(answer) != nullptr) return;
  std::vector<Note> notes = std::get<NotePage>(answer).notes;
  std::sort(notes.begin(), notes.end(), [](const Note& a, const Note& b) { return a.age < b.age; });
  for (std::size_t i = rollout::attempts_per_node; i < notes.size(); ++i)
    writes_.emplace_back(Unpost{rollout::history_topic, note_id(), notes[i].part});
}

void SlotRequest::read_orders(Step step) {
  step_ = step;
  orders_.emplace(settings_.lock, now_);
}

void SlotRequest::read_rows(Step step) {
  step_ = step;
  rows_.emplace(settings_.lock, now_);
}

rollout::Row SlotRequest::row(NodeState state) const {
  return {.node = call_.id,
          .lock = settings_.lock,
          .groups = {call_.group.name},
          .state = state,
          .fleetlock = true,
          .limits = {call_.group.limit_text()}};
}

void SlotRequest::post(const rollout::Row& row) {
  const bool asks_again = row.state == NodeState::deferred || row.state == NodeState::ready;
  writes_.emplace_back(
      note_of(row, note_id(), "", asks_again ? std::optional(silent_after) : std::nullopt));
}

void SlotRequest::release(const char* reason, Millis delay) {
  writes_.emplace_back(
      Release{.name = lock_, .which = {.token = hold_->token}, .after = delay, .reason = reason});
}

/// A slot from an earlier request is kept, since that request may have got 200.
void SlotRequest::defer(const rollout::Verdict& why, const char* kind) {
  rollout::Row waiting = row(NodeState::deferred);
  waiting.cause = why.cause;
  waiting.detail = why.steady_text;
  post(waiting);
  if (hold_ && hold_->created == true) release("the node may not reboot after all");
  response_ = refusal(409, kind, why.text);
  step_ = Step::done;
}

void SlotRequest::turn_away(const Error& error) {
  if (error.code == Code::busy || error.code == Code::conflict)
    return defer(
        deferred(Cause::slot, error.message, format("{} has no free slot", call_.group.name)),
        "busy");
  // The row is not renewed for minutes after a resume, so it must not claim that there is a halt.
  if (error.code == Code::halted)
    return defer(
        deferred(Cause::slot, error.message, format("{} was halted when it last asked", lock_)),
        "halted");
  log_.push_back(format("cannot serve {}: {}", call_.id, error.message));
  response_ = outcome_unknown(error.code) ? refusal(503, "unavailable", error.message)
                                          : refusal(500, "misconfigured", error.message);
  step_ = Step::done;
}

}  // namespace nodelock::fleetlock
