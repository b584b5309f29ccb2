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
  FleetOrders orders();
  std::vector<NodeAttempt> attempts();
  std::vector<LoggedOrder> logged_orders();

  Note post(const Post& note);
  /// Returns whether there was something to remove.
  bool remove(const Unpost& note);
  /// Adds an order of this process's user to the log. A failure is only a warning, since the order
  /// itself has been given.
  void log(const std::string& verb, const std::string& subject, const std::string& detail = "");

 private:
  std::vector<Note> history_notes();

  Client client_;
  std::string lock_;
};

/// The person who runs this process, also through sudo, and the present time.
Author present_author();

}  // namespace nodelock::rollout
