#include "protocol/base/messages.h"

#include <climits>

#include "protocol/base/failure.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"

namespace nodelock {
namespace {

void require(bool condition, const char* complaint) {
  if (!condition) throw Failure(Code::invalid, complaint);
}

void check_text(std::string_view what, std::string_view text, std::size_t most) {
  if (text.size() > most) {
    throw Failure(Code::limit,
                  format("the {} has {} bytes; the limit is {}", what, text.size(), most));
  }
  if (!is_utf8(text)) throw Failure(Code::invalid, format("the {} is not valid UTF-8", what));
}

void check_name(std::string_view name) {
  require(!name.empty(), "the lock name is missing or empty");
  require(name.size() <= limits::name_bytes, "the lock name is too long: the limit is 255 bytes");
  if (!has_control(name)) return;
  throw Failure(Code::invalid, is_utf8(name) ? "the lock name has a control character"
                                             : "the lock name is not valid UTF-8");
}

void check_owner(std::string_view owner) {
  require(!owner.empty(), "the owner is missing or empty");
  check_text("owner", owner, limits::owner_bytes);
}

void check_token(std::optional<Token> token) {
  require(!token || *token > 0, "a token is above 0");
}
void check_ttl(std::optional<Millis> ttl) {
  require(!ttl || *ttl > 0ms, "the TTL must be above 0");
}
void check_wait(Millis wait) {
  require(wait >= wait_forever, "wait_ms is 0 or more, or -1 for ever");
}
void check_count(std::optional<std::int64_t> count) {
  require(!count || *count > 0, "a number of items must be above 0");
}

void check(const Selector& which, bool needed) {
  require(!(which.token && which.owner), "give a token or an owner, not both");
  require(!(needed && which.any()), "say which hold is meant: give its token or its owner");
  check_token(which.token);
  if (which.owner) check_owner(*which.owner);
}

void check(const Ping&) {}
void check(const GetStats&) {}

void check(const Acquire& r) {
  check_owner(r.owner);
  check_text("reason", r.reason, limits::reason_bytes);
  check_ttl(r.ttl);
  check_wait(r.wait);
  require(!r.max_hold || *r.max_hold > 0ms, "max-hold must be above 0");
  require((r.wanted_mode() == Mode::slots) == r.slots.has_value(),
          "a number of slots goes with the mode 'slots', and with no other");
  require(!r.slots || (*r.slots > 0 && *r.slots <= limits::slots), "slots is 1 to 1000000");
  require(!r.pid || (*r.pid >= 0 && *r.pid <= INT_MAX), "the pid is out of range");
  check_token(r.within);
  require(!r.within || r.wanted_mode() == Mode::shared, "only a shared hold can be within another");
  require(!r.cooldown || *r.cooldown > 0ms, "the cooldown must be above 0");
  require(r.grace.value_or(0ms) >= 0ms, "the grace cannot be negative");
}

void check(const Renew& r) {
  check(r.which, true);
  check_ttl(r.ttl);
}

void check(const Release& r) {
  check(r.which, true);
  check_text("reason", r.reason, limits::reason_bytes);
  const Millis after = r.after.value_or(0ms);
  require(after >= 0ms, "the delay cannot be negative");
  require(r.halt != true || !r.asks_for_delay(), "a release that halts the lock cannot be delayed");
  require(r.halt_if_gone != true || r.halt == true, "halt_if_gone goes with halt");
  require(!r.cooldown || (*r.cooldown > 0ms && after == 0ms && !r.force),
          "a cooldown is above 0, and goes with neither a delay nor force");
}

void check(const Status& r) { check(r.which, false); }

void check(const Wait& r) {
  check_wait(r.wait);
  check_token(r.token);
  require(r.or_shortened != true || r.token, "or_shortened goes with a token");
  require(r.until_ended != true || (r.token && r.or_shortened != true),
          "until_ended goes with a token, and not with or_shortened");
}

void check(const Resume& r) {
  require(r.token.has_value(), "resume needs the token that the halted error carries");
  check_token(r.token);
}

void check(const List& r) {
  check_text("prefix", r.prefix, limits::name_bytes);
  check_text("cursor", r.cursor.text, 2 * limits::name_bytes);
  check_count(r.limit);
}

void check(const History& r) {
  if (r.name) check_name(*r.name);
  check_count(r.limit);
  check_count(r.last);
  require(r.cursor.text.empty() || parse_number(r.cursor.text), "the cursor is not from history");
}

void check(const Watch& r) {
  if (r.name) check_name(*r.name);
}

void check_topic(std::string_view topic) {
  require(is_among(topic, "nodes orders attempts"), "the topic is nodes, orders or attempts");
}

void check_note_key(std::string_view what, std::string_view text) {
  check_text(what, text, limits::note_id_bytes);
  require(!has_control(text), "a note's id and part cannot have a control character");
}

void check(const Post& r) {
  check_topic(r.topic);
  require(r.id != "", "the id is empty");
  check_note_key("id", r.id.value_or(""));
  check_note_key("part", r.part);
  check_text("text", r.text, limits::note_bytes);
  check_ttl(r.ttl);
  require(r.ttl.has_value() != r.silent_after.has_value(), "give either ttl_ms or silent_after_ms");
  require(!r.silent_after || (*r.silent_after >= 1s && *r.silent_after <= 30 * 24h),
          "silent_after_ms is from 1 s to 30 days");
}

void check(const Unpost& r) {
  check_topic(r.topic);
  require(!r.id.empty() || !r.part, "a part needs an id");
  check_note_key("id", r.id);
  check_note_key("part", r.part.value_or(""));
}

void check(const AwaitNotes& r) {
  check_topic(r.topic);
  check_note_key("id", r.id.value_or(""));
  check_note_key("version", r.version);
  if (r.wait < 0ms || r.wait > 1h) throw Failure(Code::invalid, "wait_ms must be at most an hour");
}

void check(const MissingNode& r) {
  if (r.node.empty()) throw Failure(Code::invalid, "the node has no name");
  check_note_key("node", r.node);
}

void check(const ReadNotes& r) {
  check_topic(r.topic);
  check_note_key("id", r.id.value_or(""));
  check_text("cursor", r.cursor.text, 2 * limits::note_id_bytes + 1);
}

}  // namespace

template <class... T>
OneOf<T...>::OneOf() = default;
template <class... T>
OneOf<T...>::OneOf(const OneOf&) = default;
template <class... T>
OneOf<T...>::OneOf(OneOf&&) noexcept = default;
template <class... T>
OneOf<T...>& OneOf<T...>::operator=(const OneOf&) = default;
template <class... T>
OneOf<T...>& OneOf<T...>::operator=(OneOf&&) noexcept = default;
template <class... T>
OneOf<T...>::~OneOf() = default;

template struct OneOf<Error, Pong, HoldInfo, LockStatus, Named, HoldPage, EventPage, Stats, Note,
                      NotePage>;
template struct OneOf<Ping, Acquire, Renew, Release, Status, Wait, Resume, List, History, Watch,
                      GetStats, Post, Unpost, ReadNotes, AwaitNotes, MissingNode>;

Scope scope_of(const Request& request) {
  return std::visit([](const auto& r) { return r.scope; }, request);
}

Result empty_answer_to(const Request& request) {
  return std::visit([]<class R>(const R&) -> Result { return typename R::Answer{}; }, request);
}

const std::string* lock_name(const Request& request) {
  return std::visit(
      []<class R>(const R& r) -> const std::string* {
        if constexpr (AboutOneLock<R>) return &r.name;
        return nullptr;
      },
      request);
}

std::optional<std::string> on_behalf_of(const Request& request) {
  return std::visit(
      [](const auto& r) -> std::optional<std::string> {
        if constexpr (requires { r.which; }) return r.which.on_behalf_of;
        if constexpr (requires { r.on_behalf_of; }) return r.on_behalf_of;
        return std::nullopt;
      },
      request);
}

void validate(const Request& request) {
  if (const auto guest = on_behalf_of(request)) {
    require(!guest->empty() && guest->size() <= limits::name_bytes && !has_control(*guest),
            "on_behalf_of is 1 to 255 bytes of UTF-8, without control characters");
  }
  if (const std::string* name = lock_name(request)) check_name(*name);
  std::visit([](const auto& r) { check(r); }, request);
}

}  // namespace nodelock
