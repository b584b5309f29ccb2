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
}

void check(const Renew& r) {
  check(r.which, true);
  check_ttl(r.ttl);
}

void check(const Release& r) {
  check(r.which, true);
  check_text("reason", r.reason, limits::reason_bytes);
  require(r.after >= 0ms, "the delay cannot be negative");
}

void check(const Status& r) { check(r.which, false); }

void check(const Wait& r) {
  check_wait(r.wait);
  check_token(r.token);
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

}  // namespace

Scope scope_of(const Request& request) {
  return std::visit([](const auto& r) { return r.scope; }, request);
}

const std::string* lock_name(const Request& request) {
  return std::visit(
      []<class R>(const R& r) -> const std::string* {
        if constexpr (AboutOneLock<R>) return &r.name;
        return nullptr;
      },
      request);
}

void validate(const Request& request) {
  if (const std::string* name = lock_name(request)) check_name(*name);
  std::visit([](const auto& r) { check(r); }, request);
}

}  // namespace nodelock
