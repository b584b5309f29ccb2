#include "agent/fleet/etcd/note_calls.h"

namespace nodelock::fleet {
namespace {

constexpr std::size_t notes_per_page = 500;

struct NoteVersion {
  kv::Entry note;
  kv::LeaseId sign_of_life = 0;
  kv::Revision fence = 0;
};

const NoteVersion& version_of(const store::NoteCell& cell) {
  return std::any_cast<const NoteVersion&>(cell.version);
}

store::Reply outcome_of(const kv::Reply& swap) {
  return {swap.succeeded ? store::Outcome::done : store::Outcome::lost};
}

}  // namespace

void NoteCall::ask(kv::Query query, const Link::Handler& then) {
  const auto on_reply = [this, then](const kv::Reply& reply) {
    if (reply.fault) watch_ = {};
    reply.fault ? done_(failure_in(reply)) : then(reply);
  };
  call_ = etcd_.link.start(std::move(query), on_reply, {.urgent = urgent_});
}

void NoteCall::start(const store::GetNote& get) {
  const Keys& keys = etcd_.keys;
  ask(kv::Read{{{keys.notes(get.topic) + get.suffix},
                {keys.signs_of_life(get.topic) + get.suffix},
                {keys.fence(get.topic)}}},
      [this, get](const kv::Reply& reply) {
        const NoteVersion found{reply.ranges[0].first(), reply.ranges[1].first().lease,
                                reply.ranges[2].first().revision};
        done_(
            {.cells = {{get.suffix, found.note.value, found.sign_of_life != 0, {}, false, found}}});
      });
}

void NoteCall::start(const store::PutNote& put) {
  if (!put.silent_after) return write(put, 0);
  const kv::LeaseId lease = version_of(put.cell).sign_of_life;
  if (lease == 0) return grant_lease(put);
  ask(kv::RenewLease{lease}, [this, put](const kv::Reply& renewed) {
    renewed.lease != 0 && renewed.lease_seconds == *put.silent_after / 1s ? write(put, 0)
                                                                          : grant_lease(put);
  });
}

void NoteCall::grant_lease(const store::PutNote& put) {
  ask(kv::GrantLease{*put.silent_after / 1s},
      [this, put](const kv::Reply& granted) { write(put, granted.lease); });
}

void NoteCall::write(const store::PutNote& put, kv::LeaseId new_lease) {
  const Keys& keys = etcd_.keys;
  const NoteVersion& old = version_of(put.cell);
  const std::string key = keys.notes(put.topic) + put.cell.suffix;
  // Only the heartbeat of a note, which its own node alone posts, may go without a write.
  if (new_lease == 0 && put.cell.bytes == old.note.value && etcd_.settled_notes.contains(key))
    return done_({});

  kv::Swap swap{{kv::Unchanged{key, old.note.revision}}, {kv::Put{key, put.cell.bytes}}};
  if (old.note.revision == 0)
    swap.conditions.emplace_back(kv::Unchanged{keys.fence(put.topic), old.fence});
  if (new_lease != 0)
    swap.changes.emplace_back(
        kv::Put{keys.signs_of_life(put.topic) + put.cell.suffix, "", new_lease});
  etcd_.settled_notes.erase(key);
  ask(swap, [this, key, has_heartbeat = put.silent_after.has_value()](const kv::Reply& reply) {
    if (reply.succeeded && has_heartbeat) etcd_.settled_notes.insert(key);
    done_(outcome_of(reply));
  });
}

void NoteCall::start(const store::ListNotes& list) {
  const std::string only = list.id ? *list.id + '\0' : "";
  const std::string notes = etcd_.keys.notes(list.topic);
  const std::string signs = etcd_.keys.signs_of_life(list.topic);
  const auto page_of = [&](const std::string& prefix, bool keys_only) {
    return kv::Range{prefix + std::max(list.from, only), kv::under(prefix + only).end,
                     notes_per_page + 1, keys_only};
  };
  ask(kv::Read{{page_of(notes, false), page_of(signs, true)}}, [=, this](const kv::Reply& reply) {
    std::set<std::string> alive;
    for (const kv::Entry& sign : reply.ranges[1].entries)
      alive.insert(sign.key.substr(signs.size()));
    store::Reply page;
    for (const kv::Entry& entry : reply.ranges[0].entries) {
      const std::string suffix = entry.key.substr(notes.size());
      if (page.cells.size() == notes_per_page) {
        page.next_name = suffix;
      } else {
        // An empty value is a damaged note, and not a missing one.
        page.cells.push_back({suffix,
                              entry.value.empty() ? " " : entry.value,
                              alive.contains(suffix),
                              {},
                              false,
                              NoteVersion{{.revision = entry.revision}}});
      }
    }
    done_(std::move(page));
  });
}

void NoteCall::start(const store::SweepNotes& sweep) {
  const Keys& keys = etcd_.keys;
  kv::Swap swap{.changes = {kv::Put{keys.fence(sweep.topic)}}};
  for (const store::NoteCell& cell : sweep.cells) {
    const std::string key = keys.notes(sweep.topic) + cell.suffix;
    swap.conditions.emplace_back(kv::Unchanged{key, version_of(cell).note.revision});
    swap.changes.push_back(cell.bytes.empty() ? kv::Change(kv::Delete{key})
                                              : kv::Put{key, cell.bytes});
    swap.changes.emplace_back(kv::Delete{keys.signs_of_life(sweep.topic) + cell.suffix});
    etcd_.settled_notes.erase(key);
  }
  ask(swap, [this](const kv::Reply& reply) { done_(outcome_of(reply)); });
}

/// Every change moves the newest revision or the count. These are read after the watch has begun.
void NoteCall::start(const store::AwaitNotes& await) {
  kv::Range newest = kv::under(etcd_.keys.notes(await.topic) + (await.id ? *await.id + '\0' : ""));
  newest.limit = 1;
  newest.keys_only = newest.newest_first = true;
  const auto on_line = [this, newest, known = await.version](const kv::Reply& line) {
    if (line.fault || !line.events.empty()) watch_ = {};
    if (line.fault) {
      call_ = {};
      return done_({store::Outcome::unknown});
    }
    ask(kv::Read{{newest}}, [this, known](const kv::Reply& reply) {
      const kv::Found& found = reply.ranges.front();
      const std::string version = format("{}:{}", found.first().revision, found.count);
      if (version == known && watch_) return;
      watch_ = {};
      done_({.version = version});
    });
  };
  watch_ = etcd_.link.start(kv::Watch{newest.key, newest.end}, on_line);
}

void NoteCall::start(const store::Probe& probe) {
  const auto on_reply = [this, probe](const kv::Reply& reply) {
    // Some versions of etcd give their status only to root.
    if (reply.fault && !(probe.wants_figures && reply.is_refusal()))
      return done_(failure_in(reply));
    done_({.figures = {.storage_errors = etcd_.link.failures(),
                       .store_bytes = reply.database_bytes,
                       .store_quota_bytes = reply.quota_bytes,
                       .store_warnings = reply.warnings}});
  };
  const kv::Query read = kv::Read{{{etcd_.keys.next_token()}}};
  call_ =
      etcd_.link.start(probe.wants_figures ? kv::GetStatus{} : read, on_reply, {.urgent = urgent_});
}

}  // namespace nodelock::fleet
