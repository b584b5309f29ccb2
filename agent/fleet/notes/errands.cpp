#include "agent/fleet/notes/errand.h"
#include "agent/fleet/notes/note.h"
#include "protocol/base/limits.h"

namespace nodelock::fleet {
namespace {

using store::NoteCell;

/// etcd limits the size of a transaction.
constexpr std::size_t most_swept = 32;

NoteCell emptied(NoteCell cell) {
  cell.bytes.clear();
  return cell;
}

class Pinging final : public Errand {
 public:
  explicit Pinging(const Origin& origin)
      : Errand(origin),
        pong_{.version = NODELOCK_VERSION, .node_id = origin.node.id, .node = origin.node.name} {}

 private:
  void start() override { ask(store::Probe{}); }
  void take(const store::Reply&, std::optional<FleetTime> time) override {
    if (time) answer(pong_);
  }

  Pong pong_;
};

class Awaiting final : public Errand {
 public:
  Awaiting(const AwaitNotes& request, const Origin& origin)
      : Errand(origin), call_{request.topic, request.id, request.version} {
    if (request.wait > 0ms) wait_for(request.wait, Named{request.version}, origin.now);
    if (request.wait == 0ms) call_.version.clear();
  }

 private:
  void start() override { ask(call_); }
  void take(const store::Reply& reply, std::optional<FleetTime>) override {
    answer(Named{reply.version});
  }

  store::AwaitNotes call_;
};

class FindingNode final : public Errand {
 public:
  FindingNode(const MissingNode& request, const Origin& origin)
      : Errand(origin), name_(request.node) {}

 private:
  void start() override { ask(store::FindNode{name_}); }
  void take(const store::Reply& reply, std::optional<FleetTime>) override {
    answer(reply.is_missing ? Named{name_} : Named{});
  }

  std::string name_;
};

class Posting final : public Errand {
 public:
  Posting(Post request, const Origin& origin)
      : Errand(origin), request_(std::move(request)), node_(origin.node), uid_(origin.uid) {}

 private:
  bool is_own_row() const { return !request_.id && request_.silent_after; }

  StoredNote note_at(core::Instant now) const {
    return {request_.text,
            node_.name,
            uid_,
            now,
            request_.ttl ? std::optional(now + *request_.ttl) : std::nullopt,
            request_.silent_after};
  }

  /// Returns the cell's note, if the request leaves it as it is.
  std::optional<StoredNote> standing_in(const NoteCell& cell, FleetTime time) const {
    const auto old = note_in(cell, time);
    return old && stands_against(*old, note_at(time.now), request_) ? old : std::nullopt;
  }

  void start() override {
    answer_.reset();
    ask(store::GetNote{request_.topic, request_.id.value_or(node_.id) + '\0' + request_.part,
                       is_own_row()});
  }

  void take(const store::Reply& reply, std::optional<FleetTime> time) override {
    if (answer_) return answer(*answer_);
    NoteCell cell = reply.cells.at(0);
    if (!time && reply.rough_time && standing_in(cell, *reply.rough_time)) time = reply.rough_time;
    if (!time) return;
    const auto standing = standing_in(cell, *time);
    const StoredNote note = standing.value_or(note_at(time->now));
    // A write that is made again finds its own note, if the first one has landed after all.
    has_changed_ = has_changed_ || !standing;
    answer_ = shown(cell.suffix, note, time->now);
    answer_->changed = has_changed_;
    if (cell.of_a_node) answer_->of_a_node = true;
    if (!standing) cell.bytes = encode(note);
    ask(store::PutNote{request_.topic, cell, request_.silent_after, is_own_row()});
  }

  Post request_;
  core::Node node_;
  std::int64_t uid_;
  bool has_changed_ = false;
  std::optional<Note> answer_;  ///< set while the note is being put
};

/// Lists and sweeps in turn. It is done when it finds nothing to remove after a sweep, since no
/// earlier write can land then. Without an id, it removes only the cells that have no note.
class Unposting final : public Errand {
 public:
  Unposting(Unpost request, const Origin& origin) : Errand(origin), request_(std::move(request)) {}

 private:
  void list(const std::string& from) {
    is_sweeping_ = false;
    ask(store::ListNotes{request_.topic,
                         request_.id.empty() ? std::nullopt : std::optional(request_.id), from});
  }

  void start() override { list(""); }

  void take(const store::Reply& reply, std::optional<FleetTime> time) override {
    if (is_sweeping_) {
      has_swept_ = true;
      return start();
    }
    if (!reply.cells.empty() && !time) return;
    std::vector<NoteCell> doomed;
    for (const NoteCell& cell : reply.cells) {
      const bool has_note = note_in(cell, *time).has_value();
      const bool is_meant =
          request_.id.empty()
              ? !has_note
              : !request_.part || cell.suffix == request_.id + '\0' + *request_.part;
      if (!is_meant || doomed.size() == most_swept) continue;
      if (has_note) answer_.name = request_.id;
      doomed.push_back(emptied(cell));
    }
    if (doomed.empty() && !reply.next_name.empty()) return list(reply.next_name);
    if (doomed.empty() && has_swept_) return answer(answer_);
    is_sweeping_ = true;
    ask(store::SweepNotes{request_.topic, doomed});
  }

  Unpost request_;
  bool is_sweeping_ = false;
  bool has_swept_ = false;
  Named answer_;
};

/// Whoever reads the notes also clears away the old ones.
class Fetching final : public Errand {
 public:
  Fetching(ReadNotes request, const Origin& origin)
      : Errand(origin), request_(std::move(request)) {}

 private:
  void start() override {
    ask(store::ListNotes{request_.topic, request_.id, request_.cursor.text});
  }

  void take(const store::Reply& reply, std::optional<FleetTime> time) override {
    if (!reply.cells.empty() && !time) return;
    NotePage page{.cursor = {reply.next_name}};
    std::vector<NoteCell> outdated;
    for (NoteCell cell : reply.cells) {
      auto note = note_in(cell, *time);
      const bool may_be_filled = cell.touched_at && *cell.touched_at + 1min > time->now;
      if (!note && !may_be_filled) outdated.push_back(emptied(cell));
      if (!note) continue;
      Note& added = page.notes.emplace_back(shown(cell.suffix, *note, time->now));
      if (note->silent_after)
        added.silent = is_silent(cell, *note, reply.was_away_since.value_or(time->now));
      if (cell.of_a_node) added.of_a_node = true;
      if (added.silent != true || note->deadline) continue;
      note->deadline = time->now + limits::keep_silent_note;
      cell.bytes = encode(*note);
      outdated.push_back(cell);
    }
    answer(std::move(page));
    outdated.resize(std::min(outdated.size(), most_swept));
    if (!outdated.empty()) ask(store::SweepNotes{request_.topic, outdated});
  }

  ReadNotes request_;
};

}  // namespace

std::unique_ptr<Errand> errand_for(const Ping&, const Errand::Origin& origin) {
  return std::make_unique<Pinging>(origin);
}
std::unique_ptr<Errand> errand_for(const Post& request, const Errand::Origin& origin) {
  return std::make_unique<Posting>(request, origin);
}
std::unique_ptr<Errand> errand_for(const Unpost& request, const Errand::Origin& origin) {
  return std::make_unique<Unposting>(request, origin);
}
std::unique_ptr<Errand> errand_for(const AwaitNotes& request, const Errand::Origin& origin) {
  return std::make_unique<Awaiting>(request, origin);
}

std::unique_ptr<Errand> errand_for(const MissingNode& request, const Errand::Origin& origin) {
  return std::make_unique<FindingNode>(request, origin);
}

std::unique_ptr<Errand> errand_for(const ReadNotes& request, const Errand::Origin& origin) {
  return std::make_unique<Fetching>(request, origin);
}

}  // namespace nodelock::fleet
