// How a roll-out is stored in the fleet's notes.
//
//   topic     id               part
//   nodes     a node's id      one for each coordinator on it     its row
//   attempts  a node's id      one for each attempt               its history
//             log              one for each order or halt         the log of orders
//             told             one for each lost node or halt     failed.d has run for it
//   orders    pause, pause/GROUP, node-pause/NAME, look/GROUP, excuse/ROW
//             request/ID, cancel/ID, resume/ID, maintenance/ID   as many as the nodes need
//
// Every coordinator reads all of `orders` whenever that changes, so the log is kept elsewhere.
#pragma once

#include "cli/rollout/orders/orders.h"

namespace nodelock::rollout {

constexpr const char* rows_topic = "nodes";
constexpr const char* orders_topic = "orders";
constexpr const char* history_topic = "attempts";
constexpr const char* log_id = "log";
constexpr const char* told_id = "told";

/// An empty `id` means the agent's own node.
using OptionalName = std::optional<std::string>;

/// With `silent_after`, the row counts as silent unless it is posted again within that time.
Post note_of(const Row& row, const OptionalName& id, const std::string& part,
             std::optional<Millis> silent_after);
Post note_of(const NodeAttempt& attempt, const OptionalName& id, const std::string& part);
Post note_of(const LoggedOrder& order, const std::string& part);
Post note_of(const HaltInfo& halt);
/// An order that names nodes takes one note for every 200. Any other order takes one note.
std::vector<Post> notes_of(const Order& order);
Unpost removal_of(const Order& order);

/// A row that cannot be read is that of a lost node, in every group.
PostedRow row_in(const Note& note);
std::optional<NodeAttempt> attempt_in(const Note& note);
std::optional<LoggedOrder> logged_order_in(const Note& note);
/// A pause whose note cannot be read still counts as a pause.
std::optional<Order> order_in(const Note& note, BootTime asked_at);
/// Joins the parts of each request, and leaves out the nodes for which it has been cancelled.
Orders orders_in(const std::vector<Note>& notes, BootTime asked_at);

LoggedOrder logged(const HaltInfo& halt);

}  // namespace nodelock::rollout
