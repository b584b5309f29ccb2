// Five real fleet agents and their clients, on a model of three members of etcd and a bad network.
// A step is one event: a message, a timer, a client's move or a fault.
#pragma once

#include <array>
#include <memory>

#include "agent/fleet/core/fleet.h"
#include "agent/fleet/etcd/etcd_store.h"
#include "tests/sim/fleet/checker.h"
#include "tests/sim/fleet/etcd_model.h"
#include "tests/sim/fleet/note_checker.h"

namespace nodelock::sim {

class FleetSimulation {
 public:
  explicit FleetSimulation(const Run& run);
  /// Throws Violation.
  Tally run();

 private:
  using Action = std::function<void()>;

  /// A clock that may be slewed.
  struct Clock {
    Micros offset{};
    double rate = 1;

    Micros read(Micros now) const {
      return offset + std::chrono::duration_cast<Micros>(now * rate);
    }
    void slew(Micros now, double new_rate);
  };

  struct Agent {
    std::unique_ptr<fleet::EtcdStore> store;
    std::unique_ptr<fleet::Fleet> fleet;
    std::uint64_t life = 0;
    std::uint64_t alarm = 0;
    int turns_in_a_row = 0;
    Clock clock;
    Micros frozen_until{};
    Micros cut_off_until{};
    Millis distance{};
  };

  /// A call of one life of one agent.
  struct Route {
    std::size_t node = 0;
    std::uint64_t life = 0;
    fleet::CallId id = 0;
    std::size_t member = 0;
  };

  struct Watcher {
    Route route;
    std::string key;
    Micros last_line{};
    bool silent = false;
  };

  struct Client {
    std::size_t node = 0;
    std::optional<Question> question;
    std::optional<HoldInfo> hold;
    std::int64_t grants = 0;
    bool admin = true;
    std::optional<std::string> guest;   ///< the machine on whose behalf it asks
    std::optional<Acquire> unanswered;  ///< it may ask again under the same owner
    std::optional<Resume> halt;
    std::optional<std::string> note;  ///< it only posts, removes and reads the note with this id
  };

  // simulation.cpp
  void after(Micros span, Action action) { agenda_.emplace(now_ + span, std::move(action)); }
  void step();
  void record(std::string_view kind, std::string_view detail = "");
  bool mishap(std::int64_t one_in) { return !calm_ && dice_.one_in(one_in); }
  void start_agent(std::size_t node);
  /// Lets the agent deal with an event, unless it has been restarted; or later, if it is frozen.
  void at_agent(std::size_t node, std::uint64_t life,
                const std::function<void(Agent&, BootTime)>& event);
  void carry_out(std::size_t node, const fleet::Effects& effects, BootTime time);
  Moment moment() const;
  void inject_fault();
  void disturb_all(Micros span);
  void require_progress();

  // network.cpp
  Micros delay(std::size_t node);
  void send(std::size_t node, const fleet::Outgoing& call);
  void at_member(const Route& route, const kv::Query& query);
  void send_back(const Route& route, kv::Reply reply, Micros span);
  void send_line(Watcher& watcher, kv::Reply line);
  void break_watches(std::size_t member, bool silently);
  void keep_house();

  // clients.cpp
  void move(Client& client);
  Request next_request(Client& client);
  Request about_own_hold(Client& client);
  Request about_note(const Client& client);
  void on_answer(core::Ticket ticket, const Result& result);
  void give_up(Client& client);
  Client* asker_of(core::Ticket ticket);

  const Run& run_;
  Dice dice_;
  Tally tally_;
  Micros now_{};
  std::int64_t steps_ = 0;
  bool calm_ = false;
  std::multimap<Micros, Action> agenda_;
  FleetChecker checker_;
  NoteChecker note_checker_;

  EtcdModel etcd_;
  Clock fleet_clock_;
  std::array<Micros, 3> member_skew_{};
  std::array<Micros, 3> member_down_until_{};
  Micros no_leader_until_{};
  std::vector<Watcher> watchers_;

  core::Rules rules_;
  std::array<Agent, 5> agents_;
  std::array<Client, 14> clients_;
  std::map<std::string, Token> last_granted_;
  core::Ticket last_ticket_ = 0;
};

}  // namespace nodelock::sim
