#include "cli/rollout/report/identity.h"

#include "cli/rollout/orders/notes.h"

namespace nodelock::rollout {

std::optional<Request> SelfSurvey::next() const {
  if (step_ == Step::done) return std::nullopt;
  if (step_ == Step::ping) return Ping{};
  return ReadNotes{rows_topic, cursor_,
                   step_ == Step::own_rows ? OptionalName(identity_.id) : std::nullopt};
}

void SelfSurvey::take(const Result& answer) {
  constexpr std::size_t digits = 12;
  const auto* pong = std::get_if<Pong>(&answer);
  if (error_in(answer) != nullptr || (pong != nullptr && !pong->node_id)) {
    error_ =
        pong != nullptr
            ? Error{Code::protocol, "the fleet-socket is not that of a fleet agent of 0.4 or later"}
            : *error_in(answer);
    identity_ = {};
    step_ = Step::done;
  } else if (pong != nullptr) {
    const std::string key = fingerprint(*pong->node_id + '\0' + lock_).substr(0, digits);
    identity_ = {*pong->node_id, pong->node.value_or(""), key, key, fingerprint(lock_)};
    step_ = Step::own_rows;
  } else {
    const auto& page = std::get<NotePage>(answer);
    for (const Note& note : page.notes) consider(row_in(note));
    cursor_ = page.cursor;
    if (!cursor_.text.empty()) return;
    const bool misses_attempt =
        !owner_.empty() && !(identity_.earlier && names_attempt(identity_.earlier->row));
    step_ = step_ == Step::own_rows && misses_attempt ? Step::all_rows : Step::done;
  }
}

bool SelfSurvey::names_attempt(const Row& row) const {
  return !owner_.empty() && (row.owner == owner_ || (row.absence && row.absence->owner == owner_));
}

void SelfSurvey::consider(const PostedRow& posted) {
  const Row& row = posted.row;
  const auto& earlier = identity_.earlier;
  const bool is_own = step_ == Step::own_rows && row.lock == lock_;
  if (is_own && (!earlier || posted.age < earlier->age)) identity_.part = posted.part;
  // A coordinator posts once under the old handle if its agent is given another id.
  const bool is_misplaced =
      row.abilities && !row.abilities->key.empty() && row.abilities->key != identity_.key;
  if (!names_attempt(row) && (!is_own || is_misplaced || identity_.part != posted.part)) return;
  identity_.earlier = std::make_shared<PostedRow>(posted);
  if (row.abilities) identity_.handle = row.abilities->handle;
}

}  // namespace nodelock::rollout
