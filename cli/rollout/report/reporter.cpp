#include "cli/rollout/report/reporter.h"

#include "cli/rollout/orders/notes.h"

namespace nodelock::rollout {
namespace {

constexpr Micros heartbeat = 1min;

HistoryMark mark_of(const PastAttempt& attempt) { return {attempt.number, attempt.count}; }

}  // namespace

void Reporter::report(const Report& report, const std::vector<PastAttempt>& history) {
  owner_ = report.owner;
  if (report.row) {
    row_ = report.row;
    is_premature_ = report.is_premature;
    silent_after_ = report.silent_after;
    if (row_->abilities->handle == identity_.handle) identity_.earlier.reset();
    if (identity_.is_known() && !is_premature_ && !std::exchange(was_well_, row_->is_well()) &&
        was_well_)
      ++spell_;
  }
  for (const HaltInfo& halt : report.halts) {
    if (known_halts_.emplace(halt.name, halt.token).second) halts_.push_back(halt);
  }
  attempts_.clear();
  for (const PastAttempt& past : history) {
    if (past.number > report.foreign_history && mark_of(past) > posted_) attempts_.push_back(past);
  }
}

void Reporter::learn(const Identity& identity) {
  if (identity_.is_known()) return;
  identity_ = identity;
  const PostedRow earlier = identity.earlier ? *identity.earlier : PostedRow{};
  spell_ = earlier.row.spell;
  was_well_ = earlier.row.is_well() && !earlier.silent;
  posted_ = shown_mark_ = earlier.row.history;
  if (identity.earlier && (earlier.id != identity.id || earlier.part != identity.part))
    old_row_ = {rows_topic, earlier.id, earlier.part};
}

Row Reporter::whole_row() const {
  Row row = *row_;
  row.abilities->handle = identity_.handle;
  row.abilities->key = identity_.key;
  row.spell = spell_;
  if (row.detail.empty()) row.detail = remark_;
  row.history = shown_mark_;
  return row;
}

const PastAttempt* Reporter::next_attempt() const {
  const auto next = std::ranges::upper_bound(attempts_, posted_, {}, mark_of);
  return next == attempts_.end() ? nullptr : &*next;
}

std::optional<Reporter::Subject> Reporter::next_post(BootTime now) const {
  if (!row_ || has_news()) return std::nullopt;
  if (!identity_.is_known()) return Subject::identity;
  // Whoever sees in the row how an attempt has ended must find it in the history. But the row does
  // not wait for a backlog of attempts, or for one that cannot be posted.
  const PastAttempt* attempt = next_attempt();
  if (attempt != nullptr && attempt == &attempts_.back() && !trouble_) return Subject::attempt;
  if (whole_row() != sent_row_ || !row_has_arrived_ || now >= heartbeat_at_) return Subject::row;
  if (old_row_) return Subject::old_row;
  if (attempt != nullptr) return Subject::attempt;
  return halts_.empty() ? std::nullopt : std::optional(Subject::halt);
}

Request Reporter::begin(Subject subject) {
  subject_ = subject;
  switch (subject) {
    case Subject::identity:
      if (!survey_) survey_.emplace(lock_, owner_);
      return *survey_->next();
    case Subject::row:
      is_repeated_ = sent_row_ == whole_row();
      row_has_arrived_ = row_has_arrived_ && is_repeated_;
      sent_row_ = whole_row();
      return note_of(*sent_row_, {}, identity_.part, silent_after_);
    case Subject::old_row:
      return *old_row_;
    case Subject::attempt:
      sent_attempt_ = mark_of(*next_attempt());
      return note_of(NodeAttempt{{}, row_->groups, *next_attempt()}, {},
                     format("{}/{}", identity_.handle, sent_attempt_.number % attempts_per_node));
    default:
      return note_of(halts_.front());
  }
}

Talker::Output Reporter::advance(BootTime now) {
  Output output;
  if (posting_ && now >= posting_->give_up) {
    on_disconnect({Code::unavailable, "the fleet agent is silent"}, now);
    output.hangs_up = true;
  }
  if (const auto subject = next_post(now); subject && !posting_ && now >= back_off_.next_try()) {
    posting_ = {++last_number_, now + longest_call};
    output.requests.push_back({last_number_, begin(*subject)});
  }
  return output;
}

BootTime Reporter::wake_at() const {
  if (posting_) return posting_->give_up;
  if (!row_ || has_news()) return BootTime::max();
  return std::max(next_post(BootTime::min()) ? BootTime{} : heartbeat_at_, back_off_.next_try());
}

void Reporter::on_answer(std::int64_t number, const Result& answer, BootTime now) {
  if (posting_ && posting_->number == number) on_posted(answer, now);
}

void Reporter::on_disconnect(const Error& why, BootTime now) {
  if (posting_) on_posted(why, now);
}

void Reporter::on_posted(const Result& answer, BootTime now) {
  posting_.reset();
  std::optional<Error> error =
      error_in(answer) != nullptr ? std::optional(*error_in(answer)) : std::nullopt;
  if (subject_ == Subject::identity) {
    survey_->take(answer);
    if (survey_->next()) return;
    error = survey_->error();
    learn(std::exchange(survey_, std::nullopt)->identity());
  }
  trouble_ = error;
  if (error) {
    // The write may have happened all the same.
    if (subject_ == Subject::row) row_has_arrived_ = false;
    return back_off_.failed(now);
  }
  back_off_.succeeded();
  if (subject_ == Subject::row) on_row_posted(std::get<Note>(answer), now);
  if (subject_ == Subject::old_row) old_row_.reset();
  if (subject_ == Subject::halt) halts_.pop_front();
  if (subject_ == Subject::attempt) posted_ = sent_attempt_;
  if (next_attempt() == nullptr) shown_mark_ = posted_;
}

void Reporter::on_row_posted(const Note& note, BootTime now) {
  // A row that is posted again changes its note only if the node had been found silent.
  if (is_repeated_ && note.changed == true && was_well_) ++spell_;
  row_has_arrived_ = true;
  is_of_a_node_ = note.of_a_node == true;
  heartbeat_at_ = now + heartbeat;
  if (note.id == identity_.id) return;
  identity_ = {};
  is_premature_ = owner_.empty();
}

void Reporter::hurry() {
  trouble_.reset();
  back_off_.succeeded();
}

bool Reporter::is_refused() const { return trouble_ && trouble_->code == Code::denied; }

bool Reporter::has_posted_row() const {
  return !row_ ||
         (identity_.is_known() && whole_row() == sent_row_ && row_has_arrived_ && !old_row_) ||
         is_refused();
}

}  // namespace nodelock::rollout
