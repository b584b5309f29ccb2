// Reads and writes a roll-out's notes, and waits for each answer.
#pragma once

#include "cli/rollout/orders/notes.h"
#include "cli/rollout/slots/survey.h"
#include "protocol/client/client.h"

namespace nodelock::rollout {

/// Every call throws Failure if the fleet agent refuses, or does not answer.
class Board {
 public:
  Board(Client client, std::string lock) : client_(std::move(client)), lock_(std::move(lock)) {}
  Client& client() { return client_; }

  Picture picture();
  Orders orders();
  std::vector<NodeAttempt> attempts();
  std::vector<LoggedOrder> logged_orders();

  Note post(const Post& note);
  /// For an entry that the node with `id` cannot post itself.
  void add_to_history(const NodeAttempt& entry, const std::string& id);
  /// Gives `order` now, as this process's user.
  Given give(Order order);
  /// Returns whether there was something to remove.
  bool remove(const Unpost& note);
  /// Keeps every order whose write has timed out from landing later.
  void fence() { remove({orders_topic}); }
  bool take_back(const Order& order);
  /// Adds an order of this process's user to the log. A failure is only a warning, since the order
  /// itself has been given.
  void log(const std::string& verb, const std::string& subject, const std::string& detail = "");

 private:
  std::vector<Note> history_notes();

  Client client_;
  std::string lock_;
};

/// Returns the person who runs this process, also through sudo.
std::string present_user();
std::string new_order_id();
void warn_of_gap_in_history(const Failure& failure);

}  // namespace nodelock::rollout
