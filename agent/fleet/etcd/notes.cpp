#include "agent/fleet/etcd/notes.h"

#include <set>

#include "protocol/base/limits.h"

namespace nodelock::fleet {

namespace {

constexpr std::size_t notes_per_page = 500;
constexpr std::size_t most_cleaned = 32;

std::optional<StoredNote> live_note(const kv::Entry& entry, FleetTime time) {
  return entry.revision == 0 ? std::nullopt : note_if_live(entry.value, time);
}

}  // namespace

Posting::Posting(EtcdParts& etcd, std::int64_t uid, Post request)
    : MultiCallRequest(etcd),
      request_(std::move(request)),
      uid_(uid),
      suffix_(request_.id.value_or(etcd.node.id) + '\0' + request_.part) {
  read();
}

void Posting::read() {
  const Keys& keys = etcd_.keys;
  ask(kv::Read{{{keys.notes(request_.topic) + suffix_},
                {keys.signs_of_life(request_.topic) + suffix_},
                {keys.fence(request_.topic)}}},
      Timing::with_time, [this](const kv::Reply& reply, FleetTime time) { compare(reply, time); });
}

void Posting::compare(const kv::Reply& reply, FleetTime time) {
  const auto old = live_note(reply.ranges[0].first(), time);
  const Keys& keys = etcd_.keys;
  const std::string key = keys.notes(request_.topic) + suffix_;
  const kv::Revision revision = reply.ranges[0].first().revision;
  conditions_ = {kv::Unchanged{key, revision}};
  if (revision == 0)
    conditions_.emplace_back(
        kv::Unchanged{keys.fence(request_.topic), reply.ranges[2].first().revision});
  // A repeated write that had succeeded the first time finds its own note.
  const bool is_own = old && was_new_ && old->at == note_.at && old->text == note_.text;
  if (!is_own) note_ = {request_.text, etcd_.node.name, uid_, time.now, {}, request_.silent_after};
  if (request_.ttl && !is_own) note_.deadline = time.now + *request_.ttl;

  const bool stands = old && stands_against(*old, note_, request_);
  is_new_ = !stands && !is_own;
  if (!is_new_) note_ = *old;
  // Only the heartbeat of a note, which its own node alone posts, may go without a write.
  must_write_ = is_new_ || request_.ttl || !etcd_.settled_notes.contains(key);
  now_ = time.now;
  if (request_.ttl) return write(0);

  const kv::LeaseId lease =
      old && old->silent_after == request_.silent_after ? reply.ranges[1].first().lease : 0;
  if (lease == 0) return grant_lease();
  ask(kv::RenewLease{lease}, Timing::without_time, [this](const kv::Reply& renewed, FleetTime) {
    renewed.lease != 0 ? write(0) : grant_lease();
  });
}

void Posting::grant_lease() {
  ask(kv::GrantLease{*request_.silent_after / 1s}, Timing::without_time,
      [this](const kv::Reply& granted, FleetTime) { write(granted.lease); });
}

void Posting::write(kv::LeaseId new_lease) {
  const std::string key = etcd_.keys.notes(request_.topic) + suffix_;
  kv::Swap swap{conditions_};
  if (must_write_ || new_lease != 0) swap.changes.emplace_back(kv::Put{key, encode(note_)});
  if (new_lease != 0)
    swap.changes.emplace_back(
        kv::Put{etcd_.keys.signs_of_life(request_.topic) + suffix_, "", new_lease});
  was_new_ = was_new_ || is_new_;
  Note answer = shown(suffix_, note_, now_);
  answer.changed = was_new_;
  if (swap.changes.empty()) return finish(answer);
  etcd_.settled_notes.erase(key);
  ask(swap, Timing::without_time, [this, answer, key](const kv::Reply& reply, FleetTime) {
    if (!reply.succeeded) return read();
    if (request_.silent_after) etcd_.settled_notes.insert(key);
    finish(answer);
  });
}

/// The answer has the id as its name if there was something to remove.
Unposting::Unposting(EtcdParts& etcd, Unpost request)
    : MultiCallRequest(etcd), request_(std::move(request)) {
  read();
}

kv::Range Unposting::meant() const {
  const std::string id = etcd_.keys.notes(request_.topic) + request_.id + '\0';
  if (!request_.part) return kv::under(id);
  return {id + *request_.part, id + *request_.part + '\0'};
}

void Unposting::read() {
  kv::Range notes = meant();
  notes.limit = most_cleaned;
  ask(kv::Read{{notes}}, Timing::with_time_if_found,
      [this](const kv::Reply& reply, FleetTime time) { remove(reply.ranges[0], time); });
}

void Unposting::remove(const kv::Found& notes, FleetTime time) {
  const Keys& keys = etcd_.keys;
  kv::Swap swap{.changes = {kv::Put{keys.fence(request_.topic)}}};
  for (const kv::Entry& entry : notes.entries) {
    if (live_note(entry, time)) answer_.name = request_.id;
    const std::string suffix = entry.key.substr(keys.notes(request_.topic).size());
    swap.conditions.emplace_back(kv::Unchanged{entry.key, entry.revision});
    swap.changes.emplace_back(kv::Delete{entry.key});
    swap.changes.emplace_back(kv::Delete{keys.signs_of_life(request_.topic) + suffix});
    etcd_.settled_notes.erase(entry.key);
  }
  const bool is_all = notes.count == std::ssize(notes.entries);
  // Without this, a note that was created since the read would be left.
  if (notes.entries.empty()) swap.conditions.emplace_back(kv::Empty{meant().key, meant().end});
  ask(swap, Timing::without_time, [this, is_all](const kv::Reply& reply, FleetTime) {
    reply.succeeded&& is_all ? finish(answer_) : read();
  });
}

NoteScan::NoteScan(EtcdParts& etcd, const ReadNotes& request)
    : MultiCallRequest(etcd), topic_(request.topic) {
  const std::string only = request.id ? *request.id + '\0' : "";
  const auto from_cursor = [&](const std::string& prefix, bool keys_only) {
    return kv::Range{prefix + std::max(request.cursor.text, only), kv::under(prefix + only).end,
                     notes_per_page + 1, keys_only};
  };
  ask(kv::Read{{from_cursor(etcd.keys.notes(topic_), false),
                from_cursor(etcd.keys.signs_of_life(topic_), true)}},
      Timing::with_time_if_found,
      [this](const kv::Reply& reply, FleetTime time) { take_page(reply, time); });
}

/// Whoever reads the notes also clears away the old ones.
void NoteScan::take_page(const kv::Reply& reply, FleetTime time) {
  std::set<std::string> alive;
  for (const kv::Entry& sign : reply.ranges[1].entries)
    alive.insert(sign.key.substr(etcd_.keys.signs_of_life(topic_).size()));

  NotePage page;
  kv::Swap clean_up;
  const auto clean = [&](const kv::Entry& entry, kv::Change change) {
    if (clean_up.changes.size() == most_cleaned) return;
    clean_up.conditions.emplace_back(kv::Unchanged{entry.key, entry.revision});
    clean_up.changes.push_back(std::move(change));
  };
  std::size_t seen = 0;
  for (const kv::Entry& entry : reply.ranges[0].entries) {
    const std::string suffix = entry.key.substr(etcd_.keys.notes(topic_).size());
    if (++seen > notes_per_page) {
      page.cursor.text = suffix;
      break;
    }
    auto note = live_note(entry, time);
    if (!note) {
      clean(entry, kv::Delete{entry.key});
      continue;
    }
    Note& added = page.notes.emplace_back(shown(suffix, *note, time.now));
    if (note->silent_after) added.silent = !alive.contains(suffix);
    if (added.silent == true && !note->deadline) {
      note->deadline = time.now + limits::keep_silent_note;
      clean(entry, kv::Put{entry.key, encode(*note)});
    }
  }
  if (!clean_up.changes.empty() && !etcd_.clean_up) {
    clean_up.changes.emplace_back(kv::Put{etcd_.keys.fence(topic_)});
    etcd_.clean_up = etcd_.link.start(clean_up, [](const kv::Reply&) {});
  }
  finish(std::move(page));
}

}  // namespace nodelock::fleet
