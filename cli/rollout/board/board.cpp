#include "cli/rollout/board/board.h"

#include <algorithm>

#include "protocol/base/json_fields.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::rollout {

struct OrderText {
  std::string reason;
  std::string user;
  WallTime given;
};

void fields(Is<OrderText> auto& m, auto&& field) {
  field("reason", m.reason);
  field("user", m.user);
  field("given_unix_us", m.given);
}

void fields(Is<Row> auto& m, auto&& field) {
  field("node", m.node);
  field("lock", m.lock);
  field("groups", m.groups);
  field("state", m.state);
  field("cause", m.cause);
  field("detail", m.detail);
  field("kernel", m.kernel);
  field("since_unix_us", m.since);
  field("owner", m.owner);
  field("fleetlock", m.fleetlock);
  field("hook", m.hook);
  field("hook_since_unix_us", m.hook_since);
}

void fields(Is<NodeAttempt> auto& m, auto&& field) {
  field("node", m.node);
  field("groups", m.groups);
  field("attempt", m.attempt);
}

namespace {

constexpr int board_format = 1;
constexpr std::size_t detail_bytes = 300;
constexpr std::int64_t attempts_per_node = 10;
constexpr Millis keep_notes = 30 * 24h;
/// A node that comes back within this time obeys a `resume --all` that it has missed.
constexpr Millis keep_resume = 7 * 24h;

template <class T>
std::optional<T> parse(const Note& note) {
  try {
    return parse_stored<T>(note.text, board_format);
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

Failure explained(const Failure& failure) {
  if (!is_too_new(failure.error())) return failure;
  return {failure.code(), "nodelock-fleetd is too old for this; upgrade it, and restart it"};
}

/// "pause" for the fleet, and "pause/GROUP" for a group.
std::string order_id(const char* kind, const Board::Name& group) {
  return group ? format("{}/{}", kind, *group) : kind;
}

std::string order_text(const std::string& reason) {
  const std::string user = environment("SUDO_USER").value_or(environment("LOGNAME").value_or(""));
  return stored_text(OrderText{reason, std::string(shortened(user, 64)), wall_now()}, board_format);
}

/// A pause whose note cannot be read still counts as a pause.
std::optional<FleetPause> pause_in(const Note& note) {
  if (note.id != "pause" && !note.id.starts_with("pause/")) return std::nullopt;
  const OrderText text = parse<OrderText>(note).value_or(OrderText{"its note cannot be read"});
  return FleetPause{
      .id = note.id,
      .group = note.id == "pause" ? Board::Name() : note.id.substr(note.id.find('/') + 1),
      .reason = text.reason,
      .by =
          format("{}{}uid {} on {}", text.user, text.user.empty() ? "" : ", ", note.uid, note.node),
      .remaining = note.remaining.value_or(0ms),
      .changed = note.changed == true};
}

}  // namespace

template <class R>
typename R::Answer Board::ask(const R& request) {
  try {
    return client_.ask(request);
  } catch (const Failure& failure) {
    throw explained(failure);
  }
}

std::vector<Note> Board::notes(const std::string& topic) {
  std::vector<Note> all;
  try {
    client_.each_page(ReadNotes{topic}, [&](const NotePage& page, const Reply&) {
      all.insert(all.end(), page.notes.begin(), page.notes.end());
      return true;
    });
  } catch (const Failure& failure) {
    throw explained(failure);
  }
  return all;
}

void Board::forget(const std::string& id) { ask(Unpost{"nodes", id}); }

bool Board::unpause(const FleetPause& pause) {
  return ask(Unpost{"orders", pause.id}).name.has_value();
}

void Board::post(const Row& row, std::optional<Millis> silent_after, const Name& id) {
  Row bounded = row;
  bounded.detail = shortened(row.detail, detail_bytes);
  ask(Post{.topic = "nodes",
           .id = id,
           .text = stored_text(bounded, board_format),
           .ttl = silent_after ? std::nullopt : std::optional(keep_notes),
           .silent_after = silent_after});
}

void Board::post(const NodeAttempt& attempt, const Name& id) {
  NodeAttempt bounded = attempt;
  bounded.attempt.reason = shortened(attempt.attempt.reason, detail_bytes);
  bounded.attempt.detail = shortened(attempt.attempt.detail, detail_bytes);
  ask(Post{.topic = "attempts",
           .id = id,
           .part = std::to_string(attempt.attempt.number % attempts_per_node),
           .text = stored_text(bounded, board_format),
           .ttl = keep_notes});
}

std::vector<PostedRow> Board::rows() {
  std::vector<PostedRow> all;
  for (const Note& note : notes("nodes")) {
    Row row = parse<Row>(note).value_or(
        Row{.state = NodeState::lost, .detail = "its row cannot be read"});
    if (!row.node) row.node = note.node.empty() ? note.id : note.node;
    all.push_back({note.id, std::move(row), note.age, note.silent == true});
  }
  std::stable_sort(all.begin(), all.end(),
                   [](const auto& a, const auto& b) { return a.row.node < b.row.node; });
  return all;
}

std::vector<NodeAttempt> Board::attempts() {
  std::vector<NodeAttempt> all;
  for (const Note& note : notes("attempts")) {
    auto attempt = parse<NodeAttempt>(note);
    if (attempt && !attempt->node) attempt->node = note.node;
    if (attempt) all.push_back(std::move(*attempt));
  }
  std::stable_sort(all.begin(), all.end(),
                   [](const auto& a, const auto& b) { return a.attempt.ended < b.attempt.ended; });
  return all;
}

FleetPause Board::pause(const Name& group, Millis length, const std::string& reason) {
  return pause_in(ask(Post{.topic = "orders",
                           .id = order_id("pause", group),
                           .text = order_text(reason),
                           .ttl = length,
                           .unless_longer = true}))
      .value();
}

std::vector<FleetPause> Board::pauses() {
  std::vector<FleetPause> all;
  for (const Note& note : notes("orders")) {
    if (auto pause = pause_in(note)) all.push_back(std::move(*pause));
  }
  return all;
}

void Board::order_resume(const Name& group) {
  ask(Post{.topic = "orders",
           .id = order_id("resume", group),
           .text = order_text(""),
           .ttl = keep_resume});
}

FleetOrders Board::orders_for(const std::vector<std::string>& groups) {
  const auto concerns = [&](const std::string& id, const char* kind) {
    return id == kind || std::any_of(groups.begin(), groups.end(), [&](const std::string& group) {
             return id == order_id(kind, group);
           });
  };
  FleetOrders orders;
  try {
    for (const Note& note : notes("orders")) {
      if (concerns(note.id, "resume"))
        orders.resumed_ago = std::min<Micros>(orders.resumed_ago.value_or(note.age), note.age);
      if (!concerns(note.id, "pause") || !orders.pause.empty()) continue;
      orders.pause = pause_in(note)->text();
      orders.pause_left = note.remaining.value_or(0ms);
    }
  } catch (const Failure& failure) {
    orders.error = failure.error();
  }
  return orders;
}

}  // namespace nodelock::rollout
