#include "agent/fleet/record.h"

#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/program/json_fields.h"

namespace nodelock::core {

void fields(Is<Node> auto& m, auto&& field) {
  field("id", m.id);
  field("name", m.name);
}

void fields(Is<Terms> auto& m, auto&& field) {
  field("node", m.party.node);
  field("uid", m.party.uid);
  field("owner", m.owner);
  field("reason", m.reason);
  field("ttl_ms", m.ttl);
  field("max_hold_ms", m.max_hold);
  field("slots", m.slots);
  field("mode", m.mode);
  field("on_expiry", m.on_expiry);
}

void fields(Is<Hold> auto& m, auto&& field) {
  fields(m.terms, field);
  field("token", m.token);
  field("acquired_us", m.acquired);
  field("deadline_us", m.deadline);
  field("unconfirmed", m.unconfirmed);
  field("ending", m.ending);
}

void fields(Is<Waiter> auto& m, auto&& field) {
  fields(m.terms, field);
  field("ticket", m.ticket);
  field("admin", m.admin);
  field("since_us", m.since);
  field("give_up_us", m.give_up);
  field("agent", m.agent);
  field("claim_by_us", m.claim_by);
}

void fields(Is<Halt> auto& m, auto&& field) {
  field("token", m.token);
  field("owner", m.owner);
  field("cause", m.cause);
  field("at_us", m.at);
}

void fields(Is<Lock> auto& m, auto&& field) {
  field("holds", m.holds);
  field("waiters", m.waiters);
  field("halt", m.halt);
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
  field("reason", event.reason);
  field("by_uid", event.by_uid);
  field("at_us", m.change.at);
}

void fields(Is<Mark> auto& m, auto&& field) {
  field("agent", m.agent);
  field("write", m.write);
  field("at_us", m.at);
}

void fields(Is<Record> auto& m, auto&& field) {
  fields(m.lock, field);
  field("endings", m.endings);
  field("marks", m.marks);
}

constexpr int record_format = 1;

std::string encode(const Record& record) { return stored_text(record, record_format); }
std::string encode(const core::Lock& lock) { return stored_text(lock, record_format); }

Record decode_record(const std::string& key, const std::string& text) {
  try {
    return text.empty() ? Record{} : parse_stored<Record>(text, record_format);
  } catch (const std::exception& error) {
    throw Failure(Code::storage,
                  printable(format("cannot use the key {} in etcd, which was left untouched: {}",
                                   key, error.what())));
  }
}

}  // namespace nodelock::fleet
