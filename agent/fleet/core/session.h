// This agent's business with one lock, as a state machine that does no I/O and reads no clock:
//
//   (state, event, now) -> (state, calls to etcd, answers, when to wake)
//
//            ┌──────────── the swap lost, and brought a new snapshot ───────────┐
//            ▼                                                                  │
//   idle ─► reading ─► deciding ─► writing ─► idle                              │
//     │                   ▲  │        └─────────────────────────────────────────┘
//     └─ a watch, or the ─┘  └─► idle, if nothing has to be written
//        last snapshot
//
// Waiters are keys of their own, and never write the record. Of this agent's waiters only the
// first looks at etcd: it watches the key before its own, or the record once it is the head.
#pragma once

#include <map>
#include <set>

#include "agent/fleet/core/shared.h"

namespace nodelock::fleet {

class Session {
 public:
  struct Withdrawn {
    core::Ticket ticket = 0;
  };
  struct Outdated {};  ///< the record has something that time has ended
  struct Replied {
    const kv::Reply& reply;
  };
  struct Watched {
    const kv::Reply& reply;
    bool of_predecessor = false;
  };
  using Event = std::variant<Asked, Withdrawn, Outdated, Replied, Watched>;

  Session(Shared& shared, std::string name) : shared_(shared), name_(std::move(name)) {}

  /// Takes note of an event. Answers go to the shared effects.
  void handle(Event event);
  /// After any events, and when the time in the last result has come: goes as far as it can.
  Needs advance();
  bool finished() const { return state_ == State::idle && pending_.empty() && !has_clean_up(); }

 private:
  enum class State : std::uint8_t {
    idle,
    reading,
    deciding,  ///< it has a snapshot, and lacks the time, a lease or a check for duplicates
    writing,
  };

  struct Pending {
    enum class Stage : std::uint8_t {
      arrived,
      covered,  ///< the snapshot is, or will be, from after its arrival
      parked,
    };

    Asked asked;
    Stage stage = Stage::arrived;
    kv::LeaseId lease = 0;       ///< that its key is on
    bool maybe_granted = false;  ///< etcd may have its grant
  };
  using Stage = Pending::Stage;

  /// Which of the optional parts of a snapshot a read asks for.
  struct Parts {
    std::optional<std::int64_t> waiters;  ///< how many; 0 for only the queue's length
    std::string place;
    bool old_agents = false;
  };

  /// A write whose outcome is not known yet. Sending it again is safe: a change of the record can
  /// succeed only once, and if it fails, the record's write_ids tell whether it had succeeded
  /// before.
  struct Write {
    kv::Swap swap;
    RecordUpdate update;
    std::set<core::Ticket> withdrawn;
    std::vector<std::string> removed;
    std::map<core::Ticket, std::string> queued;
    kv::LeaseId lease = 0;
    std::uint64_t number = 0;
    std::size_t bytes = 0;
    Token first_token = 0;
    BootTime began;
    bool resent = false;
  };

  /// A head of the queue whose turn has come, and which has not taken it yet.
  struct StalledHead {
    std::string key;
    BootTime since;
  };

  // session.cpp
  void withdraw(core::Ticket ticket);
  void answer(core::Ticket ticket, Result result);
  void fail_all(const Error& error);
  bool has_clean_up() const {
    return wants_read_ || !withdrawn_.empty() || !stale_keys_.empty() || stalled_head_;
  }
  bool step();
  bool leave_idle();
  BootTime overdue_at(const Pending& pending) const;
  void give_up_on_overdue();
  Needs needs() const;

  // reading.cpp
  Parts parts_wanted() const;
  std::vector<kv::Range> ranges_of(const Parts& parts) const;
  void accept_read(const kv::Reply& reply);
  void on_watch(const Watched& watched);
  bool may_have_missed_something() const;
  bool has_observers() const;
  void accept_news();
  void update_watches();
  const Pending* first_waiter() const;
  bool is_head() const { return snapshot_.place && snapshot_.place->ahead == 0; }
  void plan_next_look(const RecordUpdate& update, FleetTime time);

  // writing.cpp
  void send();
  void on_reply(const kv::Reply& reply);
  void on_fault(const kv::Fault& fault);
  void on_refused_write(const Error& refusal);
  void on_lost_swap();
  bool try_last_snapshot();
  bool decide();
  bool lacks_something(const RecordUpdate& update);
  RecordUpdate make_update(FleetTime time) const;
  Token first_token() const;
  void carry_out(RecordUpdate update, FleetTime time);
  void add_record(Write& write, core::Instant now);
  void add_queue_changes(Write& write);
  void conclude(Write write);
  void park_those_who_wait();

  std::string key() const { return shared_.keys.locks() + name_; }

  Shared& shared_;
  std::string name_;
  State state_ = State::idle;

  std::map<core::Ticket, Pending> pending_;
  std::set<core::Ticket> withdrawn_;  ///< whose grants have to be taken back
  std::set<std::string> stale_keys_;  ///< that have to leave the queue
  std::optional<StalledHead> stalled_head_;

  Snapshot snapshot_;
  std::optional<kv::Entry> news_;  ///< a later record, from the watch
  bool wants_read_ = false;
  bool wants_head_ = false;  ///< the next read is to show the head of the queue
  BootTime read_at_ = BootTime::max();
  BootTime expiry_at_ = BootTime::max();  ///< no hold ends before this
  bool expiry_is_near_ = false;

  Parts parts_;
  std::optional<Write> write_;
  int token_losses_ = 0;
  bool lacks_lease_ = false;
  std::optional<BootTime> stalled_since_;
  BackOff back_off_{1s};
  Call call_;

  Call record_watch_;
  Call predecessor_watch_;
  std::string watched_predecessor_;
  kv::Revision record_outdated_at_ = 0;
  kv::Revision place_outdated_at_ = 0;
  BackOff watch_back_off_{2s};
};

}  // namespace nodelock::fleet
