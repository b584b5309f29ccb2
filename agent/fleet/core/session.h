// This agent's business with one lock: the requests that wait for an answer, and the three machines
// that get it for them. It is a plain value, which does no I/O and reads no clock:
//
//   (state, event, now) -> (state, calls to the store, answers, when to wake)
#pragma once

#include "agent/fleet/core/queue_place.h"
#include "agent/fleet/core/round.h"
#include "agent/fleet/core/watches.h"
#include "agent/fleet/store/output.h"

namespace nodelock::fleet {

class Session {
 public:
  struct Withdrawn {
    core::Ticket ticket = 0;
  };
  struct Outdated {};  ///< the record may have something that time has ended
  struct Replied {
    store::Channel::Kind channel;
    store::Reply reply;
  };
  using Event = std::variant<Asked, Withdrawn, Outdated, Replied>;

  Session(const std::string& name, std::uint64_t agent)
      : name_(name), round_(name, agent), watches_(name) {}

  void handle(Event event, BootTime now);
  /// Call this after any events, and when the time in the last output has come. `last_write`
  /// numbers the writes of the whole agent.
  Output advance(const Situation& situation, std::uint64_t& last_write);

  /// Returns whether it only waits for something to happen to the lock.
  bool is_at_rest() const { return round_.state() == Round::State::idle && !wants_read_; }
  bool finished() const {
    return round_.state() == Round::State::idle && pending_.empty() && !has_clean_up();
  }

 private:
  enum class Stage : std::uint8_t {
    arrived,
    covered,  ///< the snapshot is, or will be, from after its arrival
    parked,
  };
  struct Pending {
    Asked asked;
    Stage stage = Stage::arrived;
    std::int64_t queue_epoch = 0;  ///< in which it got its place
    bool maybe_granted = false;    ///< the store may have its grant
  };

  // session.cpp
  void withdraw(core::Ticket ticket);
  void answer(core::Ticket ticket, Result result);
  void give_up_on(core::Ticket ticket, bool lacks_time);
  void fail_all(const Error& error);
  bool has_clean_up() const;
  bool step(const Situation& situation, std::uint64_t& last_write);
  bool leave_idle(const Situation& situation, std::uint64_t& last_write);
  store::Parts parts_wanted() const;
  const Pending* first_waiter() const;
  bool has_observers() const;
  void keep_watches(BootTime now);
  BootTime overdue_at(const Pending& pending) const;
  void give_up_on_overdue(BootTime now);
  store::Needs needs(BootTime now) const;

  // deciding.cpp
  bool try_last_snapshot(const Situation& situation, std::uint64_t& last_write);
  bool decide(const Situation& situation, std::uint64_t& last_write);
  bool release_without_clock(const Situation& situation, std::uint64_t& last_write);
  bool lacks_something(const RecordUpdate& update, const Situation& situation);
  Token first_token(const Situation& situation) const;
  RecordUpdate make_update(const Situation& situation, bool only_releases = false) const;
  void plan_next_look(const RecordUpdate& update, FleetTime time, BootTime now);
  Write write_of(RecordUpdate update, const Situation& situation, std::uint64_t& last_write);
  void add_queue_changes(Write& write, const Situation& situation);
  void carry_out(Write write);

  // concluding.cpp
  void on_round(Round::News news, BootTime now);
  void on_snapshot();
  void on_refused(Write write, const Error& refusal, BootTime now);
  void count_commit(const Write& write, BootTime now);
  void conclude(Write write, const std::vector<std::string>& places, BootTime now);
  void park_those_who_wait();

  std::string name_;
  Round round_;
  QueuePlace queue_;
  Watches watches_;

  std::map<core::Ticket, Pending> pending_;
  std::set<core::Ticket> withdrawn_;  ///< their grants have to be taken back
  std::string place_asked_for_;       ///< in the open call
  bool wants_read_ = false;
  BootTime expiry_at_ = BootTime::max();  ///< no hold ends before this
  bool expiry_is_near_ = false;
  Output output_;
};

/// An admin's request and a renewal must not wait behind whatever ordinary users ask.
inline bool is_urgent(const core::Caller& caller, const Request& request) {
  return caller.admin || std::holds_alternative<Renew>(request);
}

}  // namespace nodelock::fleet
