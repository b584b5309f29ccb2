// The wire name of every field, once, for both encoding and decoding.
#pragma once

#include "protocol/base/messages.h"

namespace nodelock {

void fields(Is<HoldInfo> auto& m, auto&& field) {
  field("name", m.name);
  field("token", m.token);
  field("owner", m.owner);
  field("uid", m.uid);
  field("mode", m.mode);
  field("reason", m.reason);
  field("ttl_ms", m.ttl);
  field("remaining_ms", m.remaining);
  field("acquired_unix_ms", m.acquired);
  field("deadline_unix_ms", m.deadline);
  field("releasing", m.releasing);
  field("on_expiry", m.on_expiry);
  field("slots", m.slots);
  field("max_hold_ms", m.max_hold);
  field("pid", m.pid);
  field("this_boot", m.this_boot);
  field("node", m.node);
  field("created", m.created);
  field("waiting", m.waiting);
  field("by_agents_user", m.by_agents_user);
  field("grace_ms", m.grace);
  field("forced", m.forced);
}

void fields(Is<WaiterInfo> auto& m, auto&& field) {
  field("owner", m.owner);
  field("uid", m.uid);
  field("mode", m.mode);
  field("reason", m.reason);
  field("waited_ms", m.waited);
  field("slots", m.slots);
  field("node", m.node);
}

void fields(Is<Event> auto& m, auto&& field) {
  field("seq", m.seq);
  field("kind", m.kind);
  field("name", m.name);
  field("token", m.token);
  field("owner", m.owner);
  field("uid", m.uid);
  field("at_unix_ms", m.at);
  field("reason", m.reason);
  field("by_uid", m.by_uid);
}

void fields(Is<HaltInfo> auto& m, auto&& field) {
  field("name", m.name);
  field("halted", m.halted);
  field("token", m.token);
  field("owner", m.owner);
  field("cause", m.cause);
  field("at_unix_ms", m.at);
  field("node", m.node);
  field("reason", m.reason);
}

void fields(Is<Error> auto& m, auto&& field) {
  field("code", m.code);
  field("message", m.message);
  field("name", m.name);
  field("cause", m.cause);
  field("token", m.token);
  field("owner", m.owner);
  field("at_unix_ms", m.at);
  field("ago_ms", m.ago);
  field("remaining_ms", m.remaining);
  field("max_ttl_ms", m.max_ttl);
  field("holds", m.holds);
  field("node", m.node);
  field("reason", m.reason);
  field("forced", m.forced);
  field("too_new", m.too_new);
  field("may_pass", m.may_pass);
  field("clocks_differ", m.clocks_differ);
}

void fields(Is<Pong> auto& m, auto&& field) {
  field("version", m.version);
  field("protocol", m.protocol);
  field("node_id", m.node_id);
  field("node", m.node);
}

void fields(Is<LockStatus> auto& m, auto&& field) {
  field("name", m.name);
  field("holds", m.holds);
  field("waiters", m.waiters);
  field("more_holds", m.more_holds);
  field("more_waiters", m.more_waiters);
}

void fields(Is<Named> auto& m, auto&& field) {
  field("name", m.name);
  field("remaining_ms", m.remaining);
}

void fields(Is<HoldPage> auto& m, auto&& field) {
  field("holds", m.holds);
  field("halted", m.halted);
  field("cursor", m.cursor);
  field("damaged", m.damaged);
}

void fields(Is<Note> auto& m, auto&& field) {
  field("id", m.id);
  field("part", m.part);
  field("text", m.text);
  field("node", m.node);
  field("uid", m.uid);
  field("age_ms", m.age);
  field("remaining_ms", m.remaining);
  field("silent", m.silent);
  field("of_a_node", m.of_a_node);
  field("changed", m.changed);
}

void fields(Is<NotePage> auto& m, auto&& field) {
  field("notes", m.notes);
  field("cursor", m.cursor);
}

void fields(Is<EventPage> auto& m, auto&& field) {
  field("events", m.events);
  field("cursor", m.cursor);
}

void fields(Is<Stats> auto& m, auto&& field) {
  field("holds", m.holds);
  field("waiters", m.waiters);
  field("halted", m.halted);
  field("oldest_hold_ms", m.oldest_hold);
  field("connections", m.connections);
  field("grants", m.grants);
  field("releases", m.releases);
  field("expiries", m.expiries);
  field("revocations", m.revocations);
  field("clock_steps", m.clock_steps);
  field("storage_errors", m.storage_errors);
  field("commits", m.commits);
  field("commit_us", m.commit_us);
  field("commits_within", m.commits_within);
  field("fleet", m.fleet);
  field("store_bytes", m.store_bytes);
  field("store_quota_bytes", m.store_quota_bytes);
  field("store_warnings", m.store_warnings);
}

void fields(Is<Ping> auto&, auto&&) {}
void fields(Is<GetStats> auto&, auto&&) {}

void fields(Is<Selector> auto& m, auto&& field) {
  field("token", m.token);
  field("owner", m.owner);
  field("on_behalf_of", m.on_behalf_of);
}

void fields(Is<Acquire> auto& m, auto&& field) {
  field("name", m.name);
  field("owner", m.owner);
  field("ttl_ms", m.ttl);
  field("reason", m.reason);
  field("wait_ms", m.wait);
  field("mode", m.mode);
  field("slots", m.slots);
  field("max_hold_ms", m.max_hold);
  field("pid", m.pid);
  field("this_boot", m.this_boot);
  field("on_expiry", m.on_expiry);
  field("this_boot_until_release", m.this_boot_until_release);
  field("within", m.within);
  field("on_behalf_of", m.on_behalf_of);
  field("cooldown_ms", m.cooldown);
  field("dry_run", m.dry_run);
  field("halt_if_forced", m.halt_if_forced);
  field("grace_ms", m.grace);
}

void fields(Is<Renew> auto& m, auto&& field) {
  field("name", m.name);
  fields(m.which, field);
  field("ttl_ms", m.ttl);
  field("on_expiry", m.on_expiry);
  field("halt_if_forced", m.halt_if_forced);
}

void fields(Is<Release> auto& m, auto&& field) {
  field("name", m.name);
  fields(m.which, field);
  field("force", m.force);
  field("after_ms", m.after);
  field("reason", m.reason);
  field("halt", m.halt);
  field("cooldown_ms", m.cooldown);
  field("keep_delay", m.keep_delay);
  field("halt_if_gone", m.halt_if_gone);
}

void fields(Is<Status> auto& m, auto&& field) {
  field("name", m.name);
  fields(m.which, field);
}

void fields(Is<Wait> auto& m, auto&& field) {
  field("name", m.name);
  field("wait_ms", m.wait);
  field("token", m.token);
  field("or_shortened", m.or_shortened);
  field("until_ended", m.until_ended);
}

void fields(Is<Resume> auto& m, auto&& field) {
  field("name", m.name);
  field("token", m.token);
}

void fields(Is<List> auto& m, auto&& field) {
  field("prefix", m.prefix);
  field("limit", m.limit);
  field("cursor", m.cursor);
}

void fields(Is<History> auto& m, auto&& field) {
  field("name", m.name);
  field("limit", m.limit);
  field("last", m.last);
  field("cursor", m.cursor);
}

void fields(Is<Watch> auto& m, auto&& field) { field("name", m.name); }

void fields(Is<Post> auto& m, auto&& field) {
  field("topic", m.topic);
  field("id", m.id);
  field("part", m.part);
  field("text", m.text);
  field("ttl_ms", m.ttl);
  field("silent_after_ms", m.silent_after);
  field("unless_longer", m.unless_longer);
}

void fields(Is<Unpost> auto& m, auto&& field) {
  field("topic", m.topic);
  field("id", m.id);
  field("part", m.part);
}

void fields(Is<AwaitNotes> auto& m, auto&& field) {
  field("topic", m.topic);
  field("id", m.id);
  field("version", m.version);
  field("wait_ms", m.wait);
}

void fields(Is<MissingNode> auto& m, auto&& field) { field("node", m.node); }

void fields(Is<ReadNotes> auto& m, auto&& field) {
  field("topic", m.topic);
  field("cursor", m.cursor);
  field("id", m.id);
}

}  // namespace nodelock
