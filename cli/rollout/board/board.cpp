#include "cli/rollout/board/board.h"

#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::rollout {

std::string present_user() {
  const std::string user = environment("SUDO_USER").value_or(environment("LOGNAME").value_or(""));
  return printable(shortened(user, 64));
}

std::string new_order_id() { return format("{:08x}", random_number() >> 32U); }

void warn_of_gap_in_history(const Failure& failure) {
  log(Priority::warning,
      format("warning: the order is given, but it is missing from the history: {}",
             failure.what()));
}

Picture Board::picture() {
  Picture picture = client_.converse(RowSurvey(lock_, boot_now())).picture();
  if (picture.error) throw Failure(*picture.error);
  return picture;
}

Orders Board::orders() {
  Orders orders = client_.converse(OrderSurvey(lock_, boot_now())).orders();
  if (orders.error) throw Failure(*orders.error);
  return orders;
}

std::vector<Note> Board::history_notes() {
  std::vector<Note> all;
  client_.each_page(ReadNotes{history_topic}, [&](const NotePage& page, const Reply&) {
    all.insert(all.end(), page.notes.begin(), page.notes.end());
    return true;
  });
  return all;
}

std::vector<NodeAttempt> Board::attempts() {
  std::vector<NodeAttempt> all;
  for (const Note& note : history_notes()) {
    if (auto attempt = attempt_in(note)) all.push_back(std::move(*attempt));
  }
  return all;
}

std::vector<LoggedOrder> Board::logged_orders() {
  std::vector<LoggedOrder> all;
  for (const Note& note : history_notes()) {
    if (auto order = logged_order_in(note)) all.push_back(std::move(*order));
  }
  return all;
}

Note Board::post(const Post& note) { return client_.ask(note); }

bool Board::remove(const Unpost& note) { return client_.ask(note).name.has_value(); }

void Board::add_to_history(const NodeAttempt& entry, const std::string& id) {
  post(note_of(entry, id,
               format("{} {}", name_of(entry.attempt.outcome),
                      entry.attempt.began.time_since_epoch().count())));
}

Given Board::give(Order order) {
  order.at.wall = wall_now();
  order.by = present_user();
  Note last;
  for (const Post& note : notes_of(order)) last = post(note);
  if (order.boots) return {order};
  return {order_in(last, boot_now()).value(), last.changed != false};
}

bool Board::take_back(const Order& order) { return remove(removal_of(order)); }

void Board::log(const std::string& verb, const std::string& subject, const std::string& detail) {
  try {
    post(note_of(LoggedOrder{wall_now(), verb, subject, detail, present_user()},
                 format("{:016x}", random_number())));
  } catch (const Failure& failure) {
    warn_of_gap_in_history(failure);
  }
}

}  // namespace nodelock::rollout
