#include "cli/rollout/board/board.h"

#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::rollout {

Author present_author() {
  const std::string user = environment("SUDO_USER").value_or(environment("LOGNAME").value_or(""));
  return {printable(shortened(user, 64)), wall_now()};
}

Picture Board::picture() {
  Picture picture = client_.converse(RowSurvey(lock_, boot_now())).picture();
  if (picture.error) throw Failure(*picture.error);
  return picture;
}

FleetOrders Board::orders() {
  FleetOrders orders = client_.converse(OrderSurvey(lock_, boot_now())).orders();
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

void Board::log(const std::string& verb, const std::string& subject, const std::string& detail) {
  const Author author = present_author();
  try {
    post(note_of(LoggedOrder{author.at, verb, subject, detail, author.user},
                 format("{:016x}", random_number())));
  } catch (const Failure& failure) {
    nodelock::log(Priority::warning,
                  format("warning: the order is given, but it is missing from the history: {}",
                         failure.what()));
  }
}

}  // namespace nodelock::rollout
