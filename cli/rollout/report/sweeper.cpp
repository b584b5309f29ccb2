#include "cli/rollout/report/sweeper.h"

namespace nodelock::rollout {
namespace {

bool is_a_coordinators(const HoldInfo& hold) {
  return hold.node && is_for_a_reboot(hold) && hold.owner != fleetlock_owner;
}

}  // namespace

Talker::Output Sweeper::advance(BootTime now) {
  if (now < wake_at()) return {};
  if (asked_) {
    end_round(now);
    return {.hangs_up = true};
  }
  if (!to_ask_.empty()) {
    asked_ = to_ask_.front();
    to_ask_.pop_front();
  } else {
    if (std::exchange(needs_rows_, false)) survey_.emplace(self_->lock, now);
    asked_ = survey_ ? survey_->next() : List{.prefix = self_->lock + '/'};
  }
  due_ = now + longest_call;
  return {.requests = {{++number_, *asked_}}};
}

void Sweeper::on_answer(std::int64_t number, const Result& answer, BootTime now) {
  if (number != number_ || !asked_) return;
  if (!self_ || error_in(answer) != nullptr) return end_round(now);
  if (survey_) {
    survey_->take(answer);
    if (!survey_->next()) take_rows(std::exchange(survey_, std::nullopt)->picture());
  } else if (const auto* page = std::get_if<HoldPage>(&answer)) {
    take_holds(*page);
  } else if (const auto* missing = std::get_if<Named>(&answer); missing && missing->name) {
    deleted_.insert(*missing->name);
    needs_rows_ = true;
  }
  asked_.reset();
  due_ = now;
  if (to_ask_.empty() && !needs_rows_ && !survey_) end_round(now);
}

void Sweeper::on_disconnect(const Error&, BootTime now) { end_round(now); }

void Sweeper::take_holds(const HoldPage& page) {
  for (const HoldInfo& hold : page.holds) {
    if (!is_a_coordinators(hold)) continue;
    needs_rows_ = needs_rows_ || is_of_an_earlier_node(hold);
    if (hold.node != self_->node) to_ask_.emplace_back(MissingNode{*hold.node});
  }
  if (!page.cursor.text.empty())
    to_ask_.emplace_back(List{.prefix = self_->lock + '/', .cursor = page.cursor});
}

/// A machine that never was a Node has a row that no Node owns, and keeps its slots.
void Sweeper::take_rows(const Picture& picture) {
  for (const Slot& slot : picture.slots) {
    const HoldInfo& hold = slot.hold;
    if (slot.has_ended || !is_a_coordinators(hold)) continue;
    const PostedRow* row = slot.row ? &picture.rows[*slot.row] : nullptr;
    const bool is_left_over = deleted_.contains(*hold.node)
                                  ? row == nullptr || row->is_of_a_node
                                  : is_of_an_earlier_node(hold) &&
                                        hold.name.starts_with(self_->lock + '/') &&
                                        (row == nullptr || !names_hold(row->row, hold));
    if (is_left_over) {
      to_ask_.emplace_back(Release{.name = hold.name,
                                   .which = {.token = hold.token},
                                   .after = 0ms,
                                   .reason = "its Node has been deleted"});
    }
  }
}

bool Sweeper::is_of_an_earlier_node(const HoldInfo& hold) const {
  return hold.node == self_->node && hold.owner != self_->owner && !hold.releasing;
}

void Sweeper::end_round(BootTime now) {
  constexpr Micros period = 30s;
  asked_.reset();
  to_ask_.clear();
  deleted_.clear();
  needs_rows_ = false;
  survey_.reset();
  due_ = now + period;
}

}  // namespace nodelock::rollout
