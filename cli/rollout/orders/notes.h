// How a roll-out is stored in the fleet's notes.
//
//   topic     id               part
//   nodes     a node's id      one for each coordinator on it     its row
//   attempts  a node's id      one for each attempt               its history
//             log              one for each order or halt         the log of orders
//   orders    pause, pause/GROUP, node-pause/NAME, resume, resume/GROUP, look/GROUP, excuse/ROW
//             request/ID, cancel/ID   as many as the nodes need
//
// Every coordinator reads all of `orders` again and again, so the log is kept elsewhere.
#pragma once

#include "cli/rollout/orders/orders.h"

namespace nodelock::rollout {

constexpr const char* rows_topic = "nodes";
constexpr const char* orders_topic = "orders";
constexpr const char* history_topic = "attempts";
constexpr const char* log_id = "log";

/// Who gives an order, and when.
struct Author {
  std::string user;
  WallTime at;
};

/// An empty `id` means the agent's own node, and an empty `group` means the whole fleet.
using OptionalName = std::optional<std::string>;

/// With `silent_after`, the row counts as silent unless it is posted again within that time.
Post note_of(const Row& row, const OptionalName& id, const std::string& part,
             std::optional<Millis> silent_after);
Post note_of(const NodeAttempt& attempt, const OptionalName& id, const std::string& part);
Post note_of(const LoggedOrder& order, const std::string& part);
Post note_of(const HaltInfo& halt);
Post note_of(const FleetPause& pause, const Author& author);
Post note_of(const Look& look);
std::vector<Post> notes_of(const FleetRequest& request, const Author& author);
Post resume_note(const OptionalName& group, const Author& author);
Post excuse_note(const PostedRow& posted, const Author& author, Millis ttl);
/// Cancels the request for the nodes with these handles.
std::vector<Post> cancel_notes(const std::string& request, const std::vector<std::string>& handles);

std::vector<Unpost> removal_of(const FleetRequest& request);
Unpost removal_of_excuse(const std::string& key);

/// A row that cannot be read is that of a lost node, in every group.
PostedRow row_in(const Note& note);
std::optional<NodeAttempt> attempt_in(const Note& note);
std::optional<LoggedOrder> logged_order_in(const Note& note);
/// A pause whose note cannot be read still counts as a pause.
std::optional<FleetPause> pause_in(const Note& note);
FleetOrders orders_in(const std::vector<Note>& notes);

LoggedOrder logged(const HaltInfo& halt);

}  // namespace nodelock::rollout
