// The requests that the store answers by itself. Each note is one Lease.
#include "agent/fleet/kubernetes/operation.h"
#include "agent/fleet/record/note.h"

namespace nodelock::fleet::kube {
namespace {

std::string suffix_of(const Lease& lease) {
  return lease.annotation("id") + '\0' + lease.annotation("part");
}

/// The Lease's renewTime is the sign of life. A note that has fallen silent gets a deadline.
std::optional<StoredNote> note_in(const Lease& lease, FleetTime time) {
  auto note = lease.annotation("note").empty() ? std::nullopt
                                               : note_if_live(lease.annotation("note"), time);
  if (!note || !note->silent_after) return note;
  const core::Instant silent_from{lease.renewed.value_or(WallTime{}).time_since_epoch() +
                                  *note->silent_after};
  if (silent_from <= time.now) note->deadline = silent_from + limits::keep_silent_note;
  return note->deadline.value_or(core::never) > time.now ? note : std::nullopt;
}

/// It starts again after a failure, until the request's time is up.
class ServedRequest : public Operation {
 protected:
  explicit ServedRequest(Shared& shared) : Operation(shared) {
    needs_.wake_at = shared.now + request_timeout;
  }

  void finish(Result answer) { result = {.answer = std::move(answer)}; }

  /// Returns nullopt, and has the time found out, while it is not known.
  std::optional<FleetTime> time() {
    needs_.time = TimePrecision::fresh;
    return shared_.link.clocks.read(shared_.now);
  }

  void fail(const Reply& reply) {
    if (const auto refusal = refusal_in(reply)) return finish(*refusal);
    found_.clear();
    reply.is_conflict() ? back_off(1ms, 100ms) : back_off(100ms, 1s);
  }
};

class Pinging final : public ServedRequest {
 public:
  explicit Pinging(Shared& shared) : ServedRequest(shared) {}

 private:
  void go_on() override {
    if (!has_heard_) return ask(Get{counter_name});
    if (time()) finish(Pong{NODELOCK_VERSION});
  }
  void on_reply(const Reply& reply) override {
    has_heard_ = reply.is_good() || reply.is_missing();
    if (!has_heard_) fail(reply);
  }

  bool has_heard_ = false;
};

class Measuring final : public ServedRequest {
 public:
  explicit Measuring(Shared& shared) : ServedRequest(shared) {}

 private:
  void go_on() override { finish(Stats{.storage_errors = shared_.link.failures()}); }
  void on_reply(const Reply&) override {}
};

class Posting final : public ServedRequest {
 public:
  Posting(Shared& shared, std::int64_t uid, Post request)
      : ServedRequest(shared),
        request_(std::move(request)),
        uid_(uid),
        lease_(empty_note(request_.topic, request_.id.value_or(shared.node.id), request_.part,
                          shared.rough_time())) {}

 private:
  enum class Step : std::uint8_t { starting, fetching, finding_node, creating, deciding, writing };

  bool is_own_row() const { return !request_.id && request_.silent_after; }

  void go_on() override {
    if (step_ == Step::deciding) {
      if (const auto now = time()) write(*now);
      return;
    }
    // A heartbeat needs no exact time. But a wrong one would make the node look silent, or alive.
    const bool clocks_agree =
        std::chrono::abs(shared_.rough_time() - shared_.link.clocks.own(shared_.now)) <=
        2 * allowed_difference;
    const FleetTime rough{core::Instant{shared_.rough_time().time_since_epoch()}};
    const auto known = shared_.own_rows.extract(lease_.name);
    const auto old = known ? note_in(known.mapped(), rough) : std::nullopt;
    if (clocks_agree && old && stands_against(*old, note_at(rough.now), request_)) {
      lease_ = known.mapped();
      return write(rough);
    }
    step_ = Step::fetching;
    ask(Get{lease_.name});
  }

  StoredNote note_at(core::Instant now) const {
    return {request_.text,
            shared_.node.name,
            uid_,
            now,
            request_.ttl ? std::optional(now + *request_.ttl) : std::nullopt,
            request_.silent_after};
  }

  void write(FleetTime time) {
    const auto old = note_in(lease_, time);
    const bool stands = old && stands_against(*old, note_at(time.now), request_);
    const StoredNote note = stands ? *old : note_at(time.now);
    answer_ = shown(suffix_of(lease_), note, time.now);
    answer_.changed = was_new_ = was_new_ || !stands;
    lease_.annotations["note"] = encode(note);
    lease_.annotations["written"] = shared_.new_mark();
    lease_.holder = note.node;
    lease_.renewed = shared_.rough_time();
    step_ = Step::writing;
    ask(Replace{lease_});
  }

  /// A row belongs to its Node, and so goes with it.
  void create() {
    Lease empty =
        empty_note(request_.topic, lease_.annotation("id"), request_.part, shared_.rough_time());
    if (is_own_row()) empty.owner = shared_.own_node;
    step_ = Step::creating;
    ask(Create{empty});
  }

  /// If the Node has been deleted, the new row names it all the same, and is soon removed again.
  void on_node(const Reply& reply) {
    if (reply.is_good()) shared_.own_node = {lower(shared_.node.name), reply.leases.at(0).uid};
    if (reply.status == 403)
      shared_.warnings.push_back(
          printable("this node's row will outlast its Node: " + reply.message));
    reply.is_good() || reply.is_missing() || reply.status == 403 ? create() : fail(reply);
  }

  void on_reply(const Reply& reply) override {
    const Step step = std::exchange(step_, Step::starting);
    if (step == Step::finding_node) return on_node(reply);
    if (step == Step::fetching && reply.is_missing()) {
      if (!is_own_row()) return create();
      step_ = Step::finding_node;
      return ask(GetNode{lower(shared_.node.name)});
    }
    if (step == Step::creating && reply.is_missing())
      return finish(Error{Code::unavailable, printable(reply.message)});
    if (!reply.is_good()) return fail(reply);
    lease_ = reply.leases.at(0);
    step_ = Step::deciding;
    if (step != Step::writing) return;
    if (is_own_row()) shared_.own_rows[lease_.name] = lease_;
    finish(answer_);
  }

  Post request_;
  std::int64_t uid_;
  Lease lease_;
  Step step_ = Step::starting;
  bool was_new_ = false;
  Note answer_;
};

/// It also removes an empty Lease, which a late write could still fill.
class Unposting final : public ServedRequest {
 public:
  Unposting(Shared& shared, Unpost request) : ServedRequest(shared), request_(std::move(request)) {}

 private:
  Texts labels() const { return labels_of_notes(request_.topic, request_.id); }

  void go_on() override {
    if (!has_listed_) return ask(Select{labels()});
    if (found_.empty()) return finish(answer_);
    if (note_in(found_.back(), {core::Instant{shared_.rough_time().time_since_epoch()}}))
      answer_.name = request_.id;
    ask(deletion_of(found_.back()));
  }

  void on_reply(const Reply& reply) override {
    if (!reply.is_good()) {
      has_listed_ = false;
      return fail(reply);
    }
    if (has_listed_) return found_.pop_back();
    has_listed_ = take_page(reply, labels());
    std::erase_if(found_, [&](const Lease& lease) {
      return lease.annotation("id") != request_.id ||
             (request_.part && lease.annotation("part") != *request_.part);
    });
  }

  Unpost request_;
  bool has_listed_ = false;
  Named answer_;
};

/// Whoever reads the notes also clears away the old ones.
class NoteScan final : public ServedRequest {
 public:
  NoteScan(Shared& shared, ReadNotes request)
      : ServedRequest(shared), request_(std::move(request)) {}

 private:
  Texts labels() const { return labels_of_notes(request_.topic, request_.id); }

  void go_on() override {
    if (!has_listed_) return ask(Select{labels()});
    if (const auto now = found_.empty() ? FleetTime{} : time()) finish(page_at(*now));
  }

  void on_reply(const Reply& reply) override {
    if (!reply.is_good()) return fail(reply);
    has_listed_ = take_page(reply, labels());
  }

  NotePage page_at(FleetTime time) {
    constexpr std::size_t most_bytes = 2 * limits::mib;
    std::map<std::string, const Lease*> sorted;
    for (const Lease& lease : found_) sorted[suffix_of(lease)] = &lease;
    NotePage page;
    std::size_t bytes = 0;
    int may_clean = 8;
    for (auto next = sorted.lower_bound(request_.cursor.text); next != sorted.end(); ++next) {
      const auto& [suffix, lease] = *next;
      if (bytes > most_bytes) {
        page.cursor.text = suffix;
        break;
      }
      const auto note = note_in(*lease, time);
      if (!note && is_abandoned(*lease, shared_.rough_time()) && may_clean-- > 0)
        shared_.link.send_and_forget(deletion_of(*lease));
      if (!note) continue;
      page.notes.push_back(shown(suffix, *note, time.now));
      if (note->silent_after) page.notes.back().silent = note->deadline.has_value();
      bytes += suffix.size() + note->text.size() + note->node.size() + 64;
    }
    return page;
  }

  ReadNotes request_;
  bool has_listed_ = false;
};

}  // namespace

std::unique_ptr<Operation> operation_for(Shared& shared, const store::Serve& call) {
  const Request& request = call.request;
  if (const auto* post = std::get_if<Post>(&request))
    return std::make_unique<Posting>(shared, call.uid, *post);
  if (const auto* unpost = std::get_if<Unpost>(&request))
    return std::make_unique<Unposting>(shared, *unpost);
  if (const auto* read = std::get_if<ReadNotes>(&request))
    return std::make_unique<NoteScan>(shared, *read);
  if (std::holds_alternative<GetStats>(request)) return std::make_unique<Measuring>(shared);
  return std::make_unique<Pinging>(shared);
}

}  // namespace nodelock::fleet::kube
