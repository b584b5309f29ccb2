#include "cli/rollout/slots/survey.h"

#include "cli/rollout/orders/notes.h"
#include "protocol/base/text.h"

namespace nodelock::rollout {
namespace {

/// A coordinator's row does not name a hold before the drain, or after the recovery.
std::optional<std::size_t> row_of(const HoldInfo& hold, const std::vector<PostedRow>& rows) {
  std::optional<std::size_t> namesake;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Row& row = rows[i].row;
    if (names_hold(row, hold)) return i;
    const bool fits = hold.node == row.node && !row.fleetlock && hold.owner != fleetlock_owner &&
                      is_for_a_reboot(hold) && hold.name.starts_with(row.lock + '/');
    if (fits && (!namesake || rows[*namesake].silent)) namesake = i;
  }
  return namesake;
}

}  // namespace

bool names_hold(const Row& row, const HoldInfo& hold) {
  if (row.fleetlock) return hold.owner == fleetlock_owner && hold.node == row.node;
  return hold.owner == row.owner || (row.absence && hold.owner == row.absence->owner);
}

bool is_for_a_reboot(const HoldInfo& hold) {
  constexpr std::string_view lead = "reboot-";
  constexpr std::size_t digits = 16;
  return hold.owner == fleetlock_owner ||
         (hold.owner.starts_with(lead) && hold.owner.size() == lead.size() + digits);
}

std::optional<Request> RowSurvey::next() const {
  if (step_ == Step::done) return std::nullopt;
  if (step_ == Step::rows) return ReadNotes{rows_topic, cursor_, id_};
  return List{.prefix = picture_.locks[lock_index_] + '/', .cursor = cursor_};
}

void RowSurvey::take(const Result& answer) {
  if (const Error* error = error_in(answer)) {
    picture_ = {*error, picture_.asked_at};
    step_ = Step::done;
  } else if (step_ == Step::rows) {
    take_rows(std::get<NotePage>(answer));
  } else {
    take_holds(std::get<HoldPage>(answer));
  }
}

void RowSurvey::take_holds(const HoldPage& page) {
  const bool before = step_ == Step::holds_before;
  for (const HoldInfo& hold : page.holds) {
    slots_[{hold.name, hold.token}] = {
        .hold = hold,
        .group = hold.name.substr(picture_.locks[lock_index_].size() + 1),
        .has_ended = before};
  }
  if (!before) picture_.halts.insert(picture_.halts.end(), page.halted.begin(), page.halted.end());
  cursor_ = page.cursor;
  if (!cursor_.text.empty() || ++lock_index_ < picture_.locks.size()) return;
  lock_index_ = 0;
  step_ = before ? Step::rows : Step::done;
  if (!before) match_holds_to_rows();
}

void RowSurvey::take_rows(const NotePage& page) {
  for (const Note& note : page.notes) picture_.rows.push_back(row_in(note));
  cursor_ = page.cursor;
  if (!cursor_.text.empty()) return;

  step_ = Step::holds_after;
  for (const PostedRow& posted : picture_.rows) {
    if (has(picture_.locks, posted.row.lock)) continue;
    picture_.locks.push_back(posted.row.lock);
    step_ = Step::holds_before;
  }
  if (step_ == Step::holds_before) picture_.rows.clear();
}

void RowSurvey::match_holds_to_rows() {
  std::vector<PostedRow>& rows = picture_.rows;
  std::stable_sort(rows.begin(), rows.end(),
                   [](const auto& a, const auto& b) { return a.row.node < b.row.node; });
  for (auto& [key, slot] : slots_) {
    slot.row = row_of(slot.hold, rows);
    picture_.slots.push_back(slot);
    if (!slot.row) continue;
    PostedRow& posted = rows[*slot.row];
    posted.held.push_back(slot.hold.name);
    if (names_hold(posted.row, slot.hold))
      posted.hold_left = std::min(posted.hold_left.value_or(Millis::max()), slot.hold.remaining);
  }
}

OrderSurvey::OrderSurvey(std::optional<std::string> lock, BootTime now)
    : step_(lock ? Step::holds : Step::notes), lock_(std::move(lock)), orders_{.asked_at = now} {}

std::optional<Request> OrderSurvey::next() const {
  switch (step_) {
    case Step::holds:
      return Status{*lock_};
    case Step::more_holds:
      return List{.prefix = *lock_, .cursor = cursor_};
    case Step::notes:
      return ReadNotes{orders_topic, cursor_};
    default:
      return std::nullopt;
  }
}

void OrderSurvey::take(const Result& answer) {
  const Error* error = error_in(answer);
  if (error != nullptr && error->code == Code::not_held) {
    step_ = Step::notes;
  } else if (error != nullptr && error->code == Code::halted) {
    step_ = Step::more_holds;
  } else if (error != nullptr) {
    orders_.error = *error;
    step_ = Step::done;
  } else if (const auto* status = std::get_if<LockStatus>(&answer)) {
    if (!status->more_holds) add_holds(status->holds);
    step_ = status->more_holds ? Step::more_holds : Step::notes;
  } else if (const auto* holds = std::get_if<HoldPage>(&answer)) {
    add_holds(holds->holds);
    // The lock is the first that has its name as a prefix.
    const bool goes_on = !holds->holds.empty() && holds->holds.back().name == lock_;
    cursor_ = goes_on ? holds->cursor : Cursor{};
    if (cursor_.text.empty()) step_ = Step::notes;
  } else {
    const auto& page = std::get<NotePage>(answer);
    notes_.insert(notes_.end(), page.notes.begin(), page.notes.end());
    cursor_ = page.cursor;
    if (!cursor_.text.empty()) return;
    orders_ = orders_in(notes_, orders_.asked_at);
    orders_.all.insert(orders_.all.end(), shared_holds_.begin(), shared_holds_.end());
    step_ = Step::done;
  }
}

void OrderSurvey::add_holds(const std::vector<HoldInfo>& holds) {
  for (const HoldInfo& hold : holds) {
    const bool by_an_admin = hold.uid == 0 || hold.by_agents_user == true;
    if (hold.name != lock_ || hold.mode != Mode::shared || !by_an_admin) continue;
    shared_holds_.push_back(
        {.kind = OrderKind::pause,
         .at = {.boot = orders_.asked_at},
         .by = format("the shared hold of {} on {} (uid {} on {}, token {})", hold.owner, hold.name,
                      hold.uid, hold.node.value_or("a node"), hold.token),
         .reason = hold.reason,
         .length = hold.remaining});
  }
}

}  // namespace nodelock::rollout
