#include "cli/rollout/report/reporter.h"

#include "cli/rollout/orders/notes.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"

namespace nodelock::rollout {
namespace {

constexpr Micros heartbeat = 1min;
/// The agent gives up on the store long before this, so a call that takes longer is lost.
constexpr Micros longest_call = 15s;

/// Returns what changes whenever the orders give the node something new to think about.
std::set<std::string> digest_of(const Addressee& whom, const Orders& orders) {
  std::set<std::string> items;
  for (const Order& order : orders.all) {
    if (order.concerns(whom) && order.kind != OrderKind::excuse && order.kind != OrderKind::cancel)
      items.insert(format("{} {} {} {}", order.place, order.id, order.serial, order.by));
  }
  return items;
}

}  // namespace

Reporter::Reporter(Identity stored, std::string part, std::uint64_t random)
    : identity_(std::move(stored)), part_(std::move(part)), random_(random) {
  if (identity_.handle.empty()) renew_handle();
}

void Reporter::renew_handle() {
  constexpr std::size_t digits = 12;
  identity_.handle = fingerprint(format("{} {}", random_, identity_.handle)).substr(0, digits);
  if (row_) row_->abilities->handle = identity_.handle;
}

void Reporter::report(const Report& report, const std::vector<PastAttempt>& history) {
  listening_ = report.listening;
  if (report.row) {
    row_ = report.row;
    row_->abilities->handle = identity_.handle;
    silent_after_ = report.silent_after;
    was_absent_ = was_absent_ || row_->absence;
  }
  for (const HaltInfo& halt : report.halts) {
    if (known_halts_.emplace(halt.name, halt.token).second) halts_.push_back(halt);
  }

  // The state may have been started afresh.
  if (!history.empty() && history.back().number < identity_.number) identity_.number = 0;
  attempts_.clear();
  for (const PastAttempt& past : history) {
    if (std::pair(past.number, past.count) > std::pair(identity_.number, identity_.count))
      attempts_.push_back(past);
  }
}

void Reporter::fall_silent() {
  row_.reset();
  listening_.reset();
  orders_.reset();
}

Addressee Reporter::addressee() const {
  return {identity_.node, row_ ? row_->groups : std::vector<std::string>(), identity_.handle};
}

void Reporter::learn(Orders orders) {
  if (orders.error || (orders_ && orders.asked_at < orders_->asked_at)) return;
  for (const Order& request : orders.of(OrderKind::request)) {
    const bool is_new = !orders_ || orders_->find(OrderKind::request, request.id) == nullptr;
    if (is_new && request.concerns(addressee())) news_ = News::a_request;
  }
  const auto digest = digest_of(addressee(), orders);
  if (std::exchange(digest_, digest) != digest) news_ = std::max(news_, News::some);
  listened_at_ = std::max(listened_at_, orders.asked_at);
  orders_ = std::make_shared<Orders>(std::move(orders));
}

std::optional<Reporter::Subject> Reporter::next_post(BootTime now) const {
  if (!row_) return std::nullopt;
  // Whoever sees in the row how an attempt has ended must find it in the history. But the row does
  // not wait for a backlog of attempts, or for one that cannot be posted.
  if (attempts_.size() == 1 && !trouble_) return Subject::attempt;
  if (row_ != sent_row_ || !row_has_arrived_ || now >= heartbeat_at_) return Subject::row;
  if (old_row_) return Subject::old_row;
  if (!attempts_.empty()) return Subject::attempt;
  return halts_.empty() ? std::nullopt : std::optional(Subject::halt);
}

Request Reporter::begin(Subject subject) {
  subject_ = subject;
  switch (subject) {
    case Subject::row:
      row_has_arrived_ = row_has_arrived_ && sent_row_ == row_;
      sent_row_ = row_;
      return note_of(*row_, {}, part_, silent_after_);
    case Subject::old_row:
      return *old_row_;
    case Subject::attempt:
      sent_attempt_ = attempts_.front();
      return note_of(NodeAttempt{{}, row_->groups, sent_attempt_}, {},
                     format("{}/{}", identity_.handle, sent_attempt_.number % attempts_per_node));
    default:
      return note_of(halts_.front());
  }
}

BootTime Reporter::listen_at() const {
  if (!listening_ || !row_) return BootTime::max();
  Micros period = listening_->period;
  // A pause is still listed while it is uncertain whether it has ended.
  if (const Order* pause = orders_ ? orders_->last(OrderKind::pause, addressee()) : nullptr)
    period =
        std::min<Micros>(period, std::max<Micros>(pause->left({.boot = orders_->asked_at}), 500ms));
  return std::max(listened_at_ + period, BootTime{});
}

Talker::Output Reporter::advance(BootTime now) {
  Output output;
  if ((posting_ && now >= posting_->give_up) || (asking_ && now >= asking_->give_up)) {
    on_disconnect({Code::unavailable, "the fleet agent is silent"}, now);
    output.hangs_up = true;
  }
  const auto send = [&](std::optional<Call>& call, Request request) {
    call = {++last_number_, now + longest_call};
    output.requests.push_back({last_number_, std::move(request)});
  };
  if (const auto subject = next_post(now); subject && !posting_ && now >= back_off_.next_try())
    send(posting_, begin(*subject));
  if (!survey_ && now >= listen_at()) {
    survey_.emplace(listening_->for_shared_holds ? std::optional(row_->lock) : std::nullopt, now);
    listened_at_ = now;
  }
  if (survey_ && !asking_) send(asking_, *survey_->next());
  return output;
}

BootTime Reporter::wake_at() const {
  BootTime post_at = BootTime::max();
  if (row_)
    post_at =
        std::max(next_post(BootTime::min()) ? BootTime{} : heartbeat_at_, back_off_.next_try());
  const BootTime ask_at = survey_ ? BootTime{} : listen_at();
  return std::min(posting_ ? posting_->give_up : post_at, asking_ ? asking_->give_up : ask_at);
}

void Reporter::on_answer(std::int64_t number, const Result& answer, BootTime now) {
  if (posting_ && posting_->number == number) return on_posted(answer, now);
  if (!asking_ || asking_->number != number) return;
  asking_.reset();
  survey_->take(answer);
  if (survey_->next()) return;
  if (row_) learn(survey_->orders());
  survey_.reset();
}

void Reporter::on_disconnect(const Error& why, BootTime now) {
  if (posting_) on_posted(why, now);
  asking_.reset();
  survey_.reset();
}

void Reporter::on_posted(const Result& answer, BootTime now) {
  posting_.reset();
  const Error* error = error_in(answer);
  // The write may have happened all the same.
  if (subject_ == Subject::row && error != nullptr) row_has_arrived_ = false;
  if (error != nullptr) {
    trouble_ = *error;
    return back_off_.failed(now);
  }

  trouble_.reset();
  back_off_.succeeded();
  if (subject_ == Subject::row) {
    heartbeat_at_ = now + heartbeat;
    on_row_posted(std::get<Note>(answer));
  } else if (subject_ == Subject::old_row) {
    on_old_row_removed();
  } else if (subject_ == Subject::halt) {
    halts_.pop_front();
  } else {
    identity_.number = sent_attempt_.number;
    identity_.count = sent_attempt_.count;
    if (!attempts_.empty() && attempts_.front() == sent_attempt_) attempts_.pop_front();
  }
}

void Reporter::on_row_posted(const Note& note) {
  row_has_arrived_ = true;
  identity_.node = note.node;
  if (identity_.id == note.id && identity_.part == part_) return;
  posted_id_ = note.id;
  // A row that version 0.2 has left has no part.
  old_row_ = {rows_topic, identity_.id.empty() ? note.id : identity_.id, identity_.part};
}

void Reporter::on_old_row_removed() {
  old_row_.reset();
  // In an attempt, the node has come back under a new id. Otherwise it may be a clone.
  if (!identity_.id.empty() && !was_absent_) renew_handle();
  identity_.id = posted_id_;
  identity_.part = part_;
}

void Reporter::hurry() {
  trouble_.reset();
  back_off_.succeeded();
}

bool Reporter::is_refused() const { return trouble_ && trouble_->code == Code::denied; }

bool Reporter::has_posted_row() const {
  return !row_ || (row_ == sent_row_ && row_has_arrived_ && !old_row_) || is_refused();
}

}  // namespace nodelock::rollout
