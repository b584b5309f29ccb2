#include "agent/fleet/record/record.h"

#include "protocol/base/failure.h"
#include "protocol/base/json_fields.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"

namespace nodelock::core {

/// Every renewal writes all the holds of its lock, so a field with its default value is left out.
template <class T>
void unless_default(auto&& field, const char* key, T& value) {
  if (!std::is_const_v<T> || value != T{}) field(key, value);
}

void fields(Is<Node> auto& m, auto&& field) {
  field("id", m.id);
  field("name", m.name);
  field("agent", m.agent);
}

void fields(Is<Terms> auto& m, auto&& field) {
  field("node", m.party.node);
  unless_default(field, "uid", m.party.uid);
  field("owner", m.owner);
  unless_default(field, "reason", m.reason);
  field("ttl_ms", m.ttl);
  unless_default(field, "max_hold_ms", m.max_hold);
  unless_default(field, "grace_ms", m.grace);
  unless_default(field, "slots", m.slots);
  unless_default(field, "mode", m.mode);
  unless_default(field, "on_expiry", m.on_expiry);
  unless_default(field, "halts_if_forced", m.halts_if_forced);
  unless_default(field, "by_agents_user", m.by_agents_user);
}

void fields(Is<Hold> auto& m, auto&& field) {
  fields(m.terms, field);
  field("token", m.token);
  field("acquired_us", m.acquired);
  field("deadline_us", m.deadline);
  unless_default(field, "latest_end_us", m.latest_end);
  unless_default(field, "unconfirmed", m.unconfirmed);
  field("ending", m.ending);
  unless_default(field, "shortened", m.shortened);
}

void fields(Is<Waiter> auto& m, auto&& field) {
  fields(m.terms, field);
  field("ticket", m.ticket);
  field("admin", m.admin);
  field("since_us", m.since);
  field("give_up_us", m.give_up);
}

void fields(Is<Halt> auto& m, auto&& field) {
  field("token", m.token);
  field("owner", m.owner);
  field("cause", m.cause);
  field("at_us", m.at);
  field("node", m.node);
  field("reason", m.reason);
}

}  // namespace nodelock::core

namespace nodelock::fleet {

void fields(Is<Ending> auto& m, auto&& field) {
  auto& event = m.change.event;
  field("kind", event.kind);
  field("token", event.token);
  field("node", m.node);
  field("uid", event.uid);
  field("owner", event.owner);
  core::unless_default(field, "reason", event.reason);
  field("by_uid", event.by_uid);
  field("at_us", m.change.at);
}

void fields(Is<WriteId> auto& m, auto&& field) {
  field("agent", m.agent);
  field("write", m.write);
  field("at_us", m.at);
}

void fields(Is<Record> auto& m, auto&& field) {
  field("holds", m.holds);
  field("halt", m.halt);
  field("endings", m.endings);
  field("marks", m.write_ids);
}

namespace {

constexpr int record_format = 1;

/// What the rules rely on. Throws std::exception.
void check(const Record& record) {
  const auto is_sane = [](core::Instant at) {
    return std::chrono::abs(at.time_since_epoch() / 2) < 1'000'000 * 24h;
  };
  Token last = 0;
  for (const core::Hold& hold : record.holds) {
    const bool has_sane_spans =
        std::max({hold.terms.ttl, hold.terms.max_hold, hold.terms.grace}) <= limits::duration &&
        hold.terms.ttl > 0ms;
    if (hold.token <= std::exchange(last, hold.token) || hold.token > INT64_MAX / 4 * 3 ||
        !is_sane(hold.acquired) || !is_sane(hold.deadline) || !is_sane(hold.latest_end) ||
        !has_sane_spans) {
      throw std::invalid_argument("a hold has a token or a time that cannot be right");
    }
  }
}

}  // namespace

core::Lock Record::lock() const {
  core::Lock lock;
  for (const core::Hold& hold : holds) lock.holds.add(hold);
  if (halt) lock.halt = std::make_shared<core::Halt>(*halt);
  return lock;
}

std::string encode(const Record& record) { return stored_text(record, record_format); }
std::string encode(const core::Waiter& waiter) { return stored_text(waiter, record_format); }

Record decode_record(const std::string& key, const std::string& text) {
  try {
    Record record = text.empty() ? Record{} : parse_stored<Record>(text, record_format);
    check(record);
    return record;
  } catch (const std::exception& error) {
    throw Failure(Code::storage,
                  printable(format("cannot use the record {}, which was left untouched: {}", key,
                                   error.what())));
  }
}

std::optional<core::Waiter> decode_waiter(const std::string& text) {
  try {
    return parse_stored<core::Waiter>(text, record_format);
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace nodelock::fleet
