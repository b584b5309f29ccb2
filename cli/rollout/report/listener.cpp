#include "cli/rollout/report/listener.h"

#include "cli/rollout/orders/notes.h"

namespace nodelock::rollout {
namespace {

/// A watch that has been lost delays the node by at most this.
constexpr Millis longest_watch = 2min;
constexpr Micros shortest_pause = 20ms;
constexpr Micros longest_pause = 10s;

}  // namespace

bool Listener::Watch::take(const Result& answer, BootTime now) {
  call = {};
  const auto* named = std::get_if<Named>(&answer);
  due = named == nullptr ? now + 2s : now;
  if (named == nullptr ||
      std::exchange(request.version, named->name.value_or("")) == request.version)
    return false;
  const bool is_busy = now < std::exchange(changed_at, now) + 2 * pause + 100ms;
  pause = is_busy ? std::min(2 * pause, longest_pause) : shortest_pause;
  due = now + pause;
  return true;
}

void Listener::learn(Orders orders) {
  if (orders.error || (orders_ && orders.asked_at < orders_->asked_at)) return;
  std::set<std::string> digest;
  std::set<std::string> excuses;
  for (const Order& order : orders.all) {
    if (!order.concerns(whom_)) continue;
    const std::string item = format("{} {} {} {}", order.place, order.id, order.serial, order.by);
    digest.insert(item);
    if (order.kind == OrderKind::excuse) excuses.insert(item + order.episode);
    if (order.boots && !digest_.contains(item)) news_ = News::an_order_to_work;
  }
  if (std::exchange(digest_, digest) != digest) news_ = std::max(news_, News::some);
  if (std::exchange(excuses_, excuses) != excuses) ++excuse_changes_;
  read_at_ = std::max(read_at_, orders.asked_at);
  orders_ = std::make_shared<Orders>(std::move(orders));
}

BootTime Listener::read_at() const {
  BootTime at = must_read_ ? BootTime{} : BootTime::max();
  if (listening_->lock) at = std::min(at, read_at_ + listening_->lock_period);
  // A pause is still listed while it is uncertain whether it has ended.
  if (const Order* pause = orders_ ? orders_->last(OrderKind::pause, whom_) : nullptr)
    at = std::min(at, read_at_ + std::max<Micros>(pause->left({.boot = orders_->asked_at}), 500ms));
  return std::max(at, back_off_.next_try());
}

Talker::Output Listener::advance(BootTime now) {
  Output output;
  if (!listening_ || whom_.handle.empty()) return output;
  if (now >= std::min({reading_.give_up, orders_watch_.call.give_up, row_watch_.call.give_up})) {
    on_disconnect({Code::unavailable, "the fleet agent is silent"}, now);
    output.hangs_up = true;
  }
  const auto send = [&](Request request, Micros wait) {
    output.requests.push_back({++last_number_, std::move(request)});
    return Call{last_number_, now + wait + longest_call};
  };

  orders_watch_.request = {orders_topic, {}, orders_watch_.request.version, longest_watch};
  if (row_watch_.request.id.value_or("") != listening_->row)
    row_watch_ = {{rows_topic, listening_->row, "", longest_watch}};
  for (Watch* watch : {&orders_watch_, &row_watch_}) {
    const bool is_wanted = watch == &orders_watch_ || !listening_->row.empty();
    if (is_wanted && watch->call.number == 0 && now >= watch->due)
      watch->call = send(watch->request, longest_watch);
  }
  for (const auto& [lock, token] : listening_->holds) {
    if (!watched_holds_.contains({lock, token}))
      hold_calls_.insert(
          send(Wait{.name = lock, .wait = 15min, .token = token, .until_ended = true}, {}).number);
  }
  watched_holds_ = listening_->holds;

  if (!survey_ && now >= read_at()) {
    survey_.emplace(listening_->lock, now);
    read_at_ = now;
    must_read_ = false;
  }
  if (survey_ && reading_.number == 0) reading_ = send(*survey_->next(), {});
  return output;
}

BootTime Listener::wake_at() const {
  if (!listening_ || whom_.handle.empty()) return BootTime::max();
  const BootTime ask_at = reading_.number != 0 ? reading_.give_up
                          : survey_            ? BootTime{}
                                               : read_at();
  return std::min({ask_at, orders_watch_.wake_at(),
                   listening_->row.empty() ? BootTime::max() : row_watch_.wake_at()});
}

void Listener::on_answer(std::int64_t number, const Result& answer, BootTime now) {
  if (hold_calls_.erase(number) > 0) ++ended_holds_;
  if (number == orders_watch_.call.number && orders_watch_.take(answer, now)) must_read_ = true;
  if (number == row_watch_.call.number && row_watch_.take(answer, now))
    news_ = std::max(news_, News::some);
  if (number != reading_.number) return;
  reading_ = {};
  survey_->take(answer);
  if (survey_->next()) return;
  must_read_ = must_read_ || survey_->orders().error;
  survey_->orders().error ? back_off_.failed(now) : back_off_.succeeded();
  learn(std::exchange(survey_, std::nullopt)->orders());
}

void Listener::on_disconnect(const Error& why, BootTime now) {
  orders_watch_.take(why, now);
  row_watch_.take(why, now);
  hold_calls_.clear();
  if (reading_.number != 0) on_answer(reading_.number, why, now);
}

}  // namespace nodelock::rollout
