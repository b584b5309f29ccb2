#include "cli/rollout/orders/notes.h"

#include <span>

#include "protocol/base/failure.h"
#include "protocol/base/json_fields.h"
#include "protocol/base/limits.h"
#include "protocol/base/phrases.h"
#include "protocol/base/text.h"

namespace nodelock::rollout {

/// The text of every note in `orders`.
struct OrderText {
  std::string reason;
  std::string user;
  WallTime given;
  std::optional<std::string> action;
  std::optional<bool> now;
  std::optional<std::vector<std::string>>
      nodes;  ///< HANDLE:BOOT for a request, HANDLE for a cancel
  std::optional<std::int64_t> serial;
  std::optional<std::string> episode;
  std::optional<Millis> length;  ///< of a maintenance, whose note outlasts it
};

void fields(Is<OrderText> auto& m, auto&& field) {
  field("reason", m.reason);
  field("user", m.user);
  field("given_unix_us", m.given);
  field("action", m.action);
  field("now", m.now);
  field("nodes", m.nodes);
  field("serial", m.serial);
  field("episode", m.episode);
  field("length_ms", m.length);
}

void fields(Is<Abilities> auto& m, auto&& field) {
  field("handle", m.handle);
  field("boot", m.boot);
  field("looks", m.looks);
  field("accepts_requests", m.accepts_requests);
  field("actions", m.actions);
  field("key", m.key);
}

void fields(Is<Absence> auto& m, auto&& field) {
  field("owner", m.owner);
  field("slots", m.slots);
  field("since_unix_us", m.since);
  field("reason", m.reason);
  field("by", m.by);
  field("action", m.action);
  field("requests", m.requests);
  field("maintenance_until_unix_us", m.maintenance_until);
}

void fields(Is<KeptRequest> auto& m, auto&& field) {
  field("id", m.id);
  field("action", m.action);
}

void fields(Is<Row> auto& m, auto&& field) {
  field("node", m.node);
  field("lock", m.lock);
  field("groups", m.groups);
  field("state", m.state);
  word_field(field, "cause", m.cause);
  field("detail", m.detail);
  field("kernel", m.kernel);
  field("since_unix_us", m.since);
  field("owner", m.owner);
  field("fleetlock", m.fleetlock);
  field("hook", m.hook);
  field("hook_since_unix_us", m.hook_since);
  field("abilities", m.abilities);
  field("absence", m.absence);
  field("booted_unix_us", m.booted);
  field("needed_since_unix_us", m.needed_since);
  field("turn_unix_us", m.turn_at);
  field("needs_person", m.needs_person);
  field("not_checked", m.not_checked);
  field("limits", m.limits);
  field("after", m.after);
  field("looked", m.looked);
  field("goes_last", m.goes_last);
  field("earliest_unix_us", m.earliest);
  field("earliest_for_now_unix_us", m.earliest_for_now);
  field("down", m.down);
  field("down_since_unix_us", m.down_since);
  field("health_wait_ms", m.health_wait);
  field("spell", m.spell);
  field("kept", m.kept);
  field("met", m.met);
  field("failed", m.failed);
  field("cancelled", m.cancelled);
  field("history_number", m.history.number);
  field("history_count", m.history.count);
}

void fields(Is<NodeAttempt> auto& m, auto&& field) {
  field("node", m.node);
  field("groups", m.groups);
  field("attempt", m.attempt);
}

namespace {

constexpr int notes_format = 1;
constexpr int log_format = 2;
constexpr std::size_t nodes_per_note = 200;
/// An agent of version 0.2 keeps a silent note for this long.
constexpr Millis older_keep_silent = 30 * 24h;

std::string brief(std::string_view text) {
  constexpr std::size_t most_bytes = 300;
  return std::string(shortened(text, most_bytes));
}

template <class T>
std::optional<T> parse(const Note& note, int format_version = notes_format) {
  try {
    return parse_stored<T>(note.text, format_version);
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

constexpr std::string_view pause_of_node = "node-pause";

/// The kind, and what tells the order from the others of its kind, as in "pause/db".
std::string note_id(const Order& order) {
  if (order.kind == OrderKind::pause && order.node)
    return format("{}/{}", pause_of_node, *order.node);
  const OptionalName name = order.boots || order.kind == OrderKind::excuse ? order.id : order.group;
  return name ? format("{}/{}", name_of(order.kind), *name) : std::string(name_of(order.kind));
}

/// A part is named by its nodes, so two orders about different nodes never replace each other.
std::vector<Post> in_parts(Post note, OrderText text, const Boots& boots) {
  std::vector<std::string> nodes;
  nodes.reserve(boots.size());
  for (const auto& [handle, boot] : boots)
    nodes.push_back(boot.empty() ? handle : format("{}:{}", handle, boot));

  std::vector<Post> parts;
  for (std::span rest(nodes); !rest.empty();) {
    const auto some = rest.first(std::min(rest.size(), nodes_per_note));
    rest = rest.subspan(some.size());
    text.nodes.emplace(some.begin(), some.end());
    note.text = stored_text(text, notes_format);
    note.part = fingerprint(joined(*text.nodes));
    parts.push_back(note);
  }
  return parts;
}

Boots boots_in(const OrderText& text) {
  Boots boots;
  for (const std::string& node : text.nodes.value_or(std::vector<std::string>())) {
    const std::size_t colon = node.find(':');
    boots[node.substr(0, colon)] = colon == std::string::npos ? "" : node.substr(colon + 1);
  }
  return boots;
}

std::string author_of(const Note& note, const std::string& user) {
  return format("{}{}uid {} on {}", user, user.empty() ? "" : ", ", note.uid, note.node);
}

}  // namespace

Post note_of(const Row& row, const OptionalName& id, const std::string& part,
             std::optional<Millis> silent_after) {
  Row bounded = row;
  bounded.detail = brief(row.detail);
  if (row.absence) bounded.absence->reason = brief(row.absence->reason);
  std::string text = stored_text(bounded, notes_format);
  // The row has to be posted, even if the node has hundreds of actions.
  while (text.size() > limits::note_bytes && row.abilities && !bounded.abilities->actions.empty()) {
    bounded.abilities->actions.pop_back();
    text = stored_text(bounded, notes_format);
  }
  return {.topic = rows_topic,
          .id = id,
          .part = part,
          .text = text,
          .ttl = silent_after ? std::nullopt : std::optional(keep_history),
          .silent_after = silent_after};
}

Post note_of(const NodeAttempt& attempt, const OptionalName& id, const std::string& part) {
  NodeAttempt bounded = attempt;
  bounded.attempt.reason = brief(attempt.attempt.reason);
  bounded.attempt.detail = brief(attempt.attempt.detail);
  return {history_topic, id, part, stored_text(bounded, notes_format), keep_history};
}

Post note_of(const LoggedOrder& order, const std::string& part) {
  LoggedOrder bounded = order;
  bounded.subject = brief(order.subject);
  bounded.detail = brief(order.detail);
  return {history_topic, log_id, part, stored_text(bounded, log_format), keep_history};
}

/// Whoever sees a halt logs it, always under the same part.
Post note_of(const HaltInfo& halt) {
  return note_of(logged(halt), format("halt {} {}", halt.token, halt.name));
}

std::vector<Post> notes_of(const Order& order) {
  OrderText text{order.boots ? brief(order.reason) : order.reason, order.by, order.at.wall};
  if (!order.action.empty()) text.action = order.action;
  if (order.now) text.now = true;
  if (order.serial != 0) text.serial = order.serial;
  if (!order.episode.empty()) text.episode = order.episode;

  if (order.kind == OrderKind::maintenance) text.length = order.length;
  // An order that names its nodes stays until they have all answered it.
  const Millis usual = order.length > 0ms ? order.length : keep_orders;
  Post note{.topic = orders_topic,
            .id = note_id(order),
            .text = stored_text(text, notes_format),
            .ttl = order.boots ? keep_history : usual};
  if (order.kind == OrderKind::pause) note.unless_longer = true;
  return order.boots ? in_parts(note, text, *order.boots) : std::vector{note};
}

Unpost removal_of(const Order& order) { return {orders_topic, note_id(order)}; }

PostedRow row_in(const Note& note) {
  PostedRow posted{
      note.id, note.part,
      parse<Row>(note).value_or(
          Row{.state = NodeState::lost, .detail = "its row cannot be read", .is_unreadable = true}),
      note.age, note.silent == true};
  posted.can_fall_silent = note.silent.has_value();
  posted.is_of_a_node = note.of_a_node == true;
  if (!posted.row.node) posted.row.node = note.node.empty() ? note.id : note.node;
  if (posted.silent && note.remaining) {
    const Millis kept =
        *note.remaining > older_keep_silent + 1min ? limits::keep_silent_note : older_keep_silent;
    posted.silent_for = std::clamp(kept - *note.remaining, 0ms, note.age);
  }
  return posted;
}

std::optional<NodeAttempt> attempt_in(const Note& note) {
  auto attempt = note.id == told_id ? std::nullopt : parse<NodeAttempt>(note);
  if (attempt && !attempt->node) attempt->node = note.node;
  return attempt;
}

std::optional<LoggedOrder> logged_order_in(const Note& note) {
  auto order = note.id == log_id ? parse<LoggedOrder>(note, log_format) : std::nullopt;
  if (!order || order->verb.empty()) return std::nullopt;
  if (order->verb != "halt") order->by = author_of(note, order->by);
  return order;
}

std::optional<Order> order_in(const Note& note, BootTime asked_at) {
  const std::size_t slash = note.id.find('/');
  const std::string word = note.id.substr(0, slash);
  const auto kind = word == pause_of_node ? OrderKind::pause : named<OrderKind>(word);
  const auto parsed = parse<OrderText>(note);
  if (!kind || (!parsed && kind != OrderKind::pause)) return std::nullopt;

  const OrderText text = parsed.value_or(OrderText{"its note cannot be read"});
  Order order{.kind = *kind,
              .id = std::to_string(text.given.time_since_epoch().count()),
              .at = {text.given, asked_at - note.age},
              .by = author_of(note, text.user),
              .reason = text.reason,
              .action = text.action.value_or(""),
              .now = text.now == true,
              .length = text.length.value_or(note.age + note.remaining.value_or(0ms)),
              .serial = text.serial.value_or(0),
              .episode = text.episode.value_or(""),
              .place = note.id,
              .has_expired = kind == OrderKind::request && note.age > keep_orders};
  const bool names_nodes = kind == OrderKind::request || kind == OrderKind::cancel || text.nodes;
  if (names_nodes) order.boots = boots_in(text);
  if (slash == std::string::npos) return order;
  const std::string name = note.id.substr(slash + 1);
  if (names_nodes || kind == OrderKind::excuse) {
    order.id = name;
  } else {
    (word == pause_of_node ? order.node : order.group) = name;
  }
  return order;
}

Orders orders_in(const std::vector<Note>& notes, BootTime asked_at) {
  Orders orders{.asked_at = asked_at};
  for (const Note& note : notes) {
    auto order = order_in(note, asked_at);
    if (!order) continue;
    const auto first_part = std::ranges::find(orders.all, note.id, &Order::place);
    if (order->boots && first_part != orders.all.end()) {
      first_part->boots->merge(*order->boots);
    } else {
      orders.all.push_back(std::move(*order));
    }
  }
  for (Order& order : orders.all) {
    const Order* cancel = orders.find(OrderKind::cancel, order.id);
    if (order.kind != OrderKind::request || cancel == nullptr) continue;
    for (const auto& [handle, boot] : *cancel->boots) order.boots->erase(handle);
  }
  return orders;
}

LoggedOrder logged(const HaltInfo& halt) {
  return {.at = halt.at,
          .verb = "halt",
          .subject = halt.name,
          .detail = format("its hold {}", past_tense(halt.cause)),
          .by = halt.node.value_or(halt.owner)};
}

}  // namespace nodelock::rollout
