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
}

void fields(Is<Abilities> auto& m, auto&& field) {
  field("handle", m.handle);
  field("boot", m.boot);
  field("looks", m.looks);
  field("accepts_requests", m.accepts_requests);
  field("actions", m.actions);
}

void fields(Is<Absence> auto& m, auto&& field) {
  field("owner", m.owner);
  field("slots", m.slots);
  field("since_unix_us", m.since);
  field("reason", m.reason);
  field("by", m.by);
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
  field("limits", m.limits);
  field("after", m.after);
  field("looked", m.looked);
  field("met", m.met);
  field("failed", m.failed);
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

/// "pause" for the fleet, and "pause/GROUP" for a group.
std::string order_id(const char* kind, const OptionalName& name) {
  return name ? format("{}/{}", kind, *name) : kind;
}

/// The kind and the name that order_id() has joined.
std::pair<std::string, OptionalName> kind_and_name(const std::string& id) {
  const std::size_t slash = id.find('/');
  if (slash == std::string::npos) return {id, std::nullopt};
  return {id.substr(0, slash), id.substr(slash + 1)};
}

Post order_note(const std::string& id, const OrderText& text, Millis ttl) {
  return {.topic = orders_topic, .id = id, .text = stored_text(text, notes_format), .ttl = ttl};
}

/// A part is named by its nodes, so two orders about different nodes never replace each other.
std::vector<Post> in_parts(const std::string& id, OrderText text,
                           const std::vector<std::string>& nodes) {
  std::vector<Post> parts;
  for (std::span rest(nodes); !rest.empty();) {
    const auto some = rest.first(std::min(rest.size(), nodes_per_note));
    rest = rest.subspan(some.size());
    text.nodes.emplace(some.begin(), some.end());
    parts.push_back(order_note(id, text, keep_orders));
    parts.back().part = fingerprint(joined(*text.nodes));
  }
  return parts;
}

std::string author_of(const Note& note, const std::string& user) {
  return format("{}{}uid {} on {}", user, user.empty() ? "" : ", ", note.uid, note.node);
}

void add_request_part(FleetOrders& orders, const std::string& id, const Note& note,
                      const OrderText& text) {
  if (orders.requests.empty() || orders.requests.back().id != id) {
    orders.requests.push_back({.id = id,
                               .action = text.action.value_or(""),
                               .reason = text.reason,
                               .by = author_of(note, text.user),
                               .now = text.now == true,
                               .given = text.given,
                               .age = note.age});
  }
  for (const std::string& node : text.nodes.value_or(std::vector<std::string>())) {
    const std::size_t colon = node.find(':');
    orders.requests.back().targets[node.substr(0, colon)] = node.substr(colon + 1);
  }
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

Post note_of(const FleetPause& pause, const Author& author) {
  Post note =
      order_note(pause.node ? order_id("node-pause", pause.node) : order_id("pause", pause.group),
                 {pause.reason, author.user, author.at}, pause.remaining);
  note.unless_longer = true;
  return note;
}

Post note_of(const Look& look) {
  return order_note(order_id("look", look.group), {.serial = look.serial}, keep_orders);
}

std::vector<Post> notes_of(const FleetRequest& request, const Author& author) {
  std::vector<std::string> nodes;
  nodes.reserve(request.targets.size());
  for (const auto& [handle, boot] : request.targets) nodes.push_back(format("{}:{}", handle, boot));
  return in_parts(order_id("request", request.id),
                  {brief(request.reason), author.user, author.at, request.action, request.now},
                  nodes);
}

Post resume_note(const OptionalName& group, const Author& author) {
  return order_note(order_id("resume", group), {"", author.user, author.at}, keep_orders);
}

Post excuse_note(const PostedRow& posted, const Author& author, Millis ttl) {
  return order_note(order_id("excuse", key_of(posted)),
                    {.given = author.at, .episode = episode_of(posted.row)}, ttl);
}

std::vector<Post> cancel_notes(const std::string& request,
                               const std::vector<std::string>& handles) {
  return in_parts(order_id("cancel", request), {}, handles);
}

std::vector<Unpost> removal_of(const FleetRequest& request) {
  return {{orders_topic, order_id("request", request.id)},
          {orders_topic, order_id("cancel", request.id)}};
}

Unpost removal_of_excuse(const std::string& key) { return {orders_topic, order_id("excuse", key)}; }

PostedRow row_in(const Note& note) {
  PostedRow posted{
      note.id, note.part,
      parse<Row>(note).value_or(
          Row{.state = NodeState::lost, .detail = "its row cannot be read", .is_unreadable = true}),
      note.age, note.silent == true};
  if (!posted.row.node) posted.row.node = note.node.empty() ? note.id : note.node;
  if (posted.silent && note.remaining) {
    const Millis kept =
        *note.remaining > older_keep_silent + 1min ? limits::keep_silent_note : older_keep_silent;
    posted.silent_for = std::clamp(kept - *note.remaining, 0ms, note.age);
  }
  return posted;
}

std::optional<NodeAttempt> attempt_in(const Note& note) {
  auto attempt = parse<NodeAttempt>(note);
  if (attempt && !attempt->node) attempt->node = note.node;
  return attempt;
}

std::optional<LoggedOrder> logged_order_in(const Note& note) {
  auto order = note.id == log_id ? parse<LoggedOrder>(note, log_format) : std::nullopt;
  if (!order || order->verb.empty()) return std::nullopt;
  if (order->verb != "halt") order->by = author_of(note, order->by);
  return order;
}

std::optional<FleetPause> pause_in(const Note& note) {
  const auto [kind, name] = kind_and_name(note.id);
  if (kind != "pause" && kind != "node-pause") return std::nullopt;
  const OrderText text = parse<OrderText>(note).value_or(OrderText{"its note cannot be read"});
  return FleetPause{.id = note.id,
                    .group = kind == "pause" ? name : std::nullopt,
                    .node = kind == "pause" ? std::nullopt : name,
                    .reason = text.reason,
                    .by = author_of(note, text.user),
                    .remaining = note.remaining.value_or(0ms),
                    .changed = note.changed == true};
}

FleetOrders orders_in(const std::vector<Note>& notes) {
  FleetOrders orders;
  std::map<std::string, std::vector<std::string>> cancelled;
  for (const Note& note : notes) {
    if (auto pause = pause_in(note)) orders.pauses.push_back(std::move(*pause));
    const auto [kind, name] = kind_and_name(note.id);
    const OrderText text = parse<OrderText>(note).value_or(OrderText{});
    if (kind == "resume") orders.resumes.push_back({name, text.given, note.age});
    if (!name) continue;
    if (kind == "look") orders.looks.push_back({*name, text.serial.value_or(0)});
    if (kind == "excuse" && text.episode) orders.excuses[*name] = {*text.episode, note.age};
    if (kind == "request" && text.nodes) add_request_part(orders, *name, note, text);
    if (kind == "cancel" && text.nodes)
      cancelled[*name].insert(cancelled[*name].end(), text.nodes->begin(), text.nodes->end());
  }
  for (FleetRequest& request : orders.requests) {
    for (const std::string& handle : cancelled[request.id]) request.targets.erase(handle);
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
