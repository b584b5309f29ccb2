// Real fleet agents on a model of three members of etcd or of three API servers, with a bad network
// and bad clocks. A simulation adds the clients. A step is one event: a message, a timer, a
// client's move or a fault.
#pragma once

#include <array>
#include <memory>

#include "agent/fleet/core/fleet.h"
#include "agent/fleet/etcd/etcd_store.h"
#include "agent/fleet/kubernetes/lease_store.h"
#include "tests/sim/fleet/api_model.h"
#include "tests/sim/fleet/etcd_model.h"
#include "tests/sim/seeds.h"

namespace nodelock::sim {

/// chrony's default limit.
constexpr double most_slew = 1.0 / 12;

class SimulatedFleet {
 public:
  using Action = std::function<void()>;

  /// Each agent has one of the `names`. Two that have the same are clones.
  SimulatedFleet(const Run& run, std::vector<std::string> names);
  SimulatedFleet(const SimulatedFleet&) = delete;
  SimulatedFleet& operator=(const SimulatedFleet&) = delete;
  virtual ~SimulatedFleet() = default;

  bool is_on_kubernetes() const { return run_.seed % 5 < 2; }
  Micros now() const { return now_; }
  Dice& dice() { return dice_; }
  void after(Micros span, Action action) { agenda_.emplace(now_ + span, std::move(action)); }
  void record(std::string_view kind, std::string_view detail = "");
  /// Returns whether something goes wrong this time. While there is calm, nothing does.
  bool mishap(std::int64_t one_in) { return !calm_ && dice_.one_in(one_in); }

 protected:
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
    std::unique_ptr<kube::LeaseStore> leases;  ///< on Kubernetes, in place of `store`
    std::unique_ptr<fleet::Fleet> fleet;
    std::uint64_t life = 0;
    std::uint64_t alarm = 0;
    int turns_in_a_row = 0;
    Clock clock;
    Micros frozen_until{};
    Micros cut_off_until{};
    Millis distance{};
    std::string id_suffix;  ///< a machine that is installed again keeps only its name
  };

  virtual void on_answer(core::Ticket ticket, const Result& result) = 0;
  virtual void on_parked(core::Ticket) {}
  /// The agent is about to lose its connections.
  virtual void on_restart(std::size_t node) = 0;
  /// Until then, the agent's answers may be late or missing.
  virtual void on_disturbed(std::size_t, Micros) {}

  void step();
  void start_agent(std::size_t node);
  /// Lets the agent deal with an event, unless it has been restarted; or later, if it is frozen.
  void at_agent(std::size_t node, std::uint64_t life,
                const std::function<void(Agent&, BootTime)>& event);
  void inject_fault();
  void calm_down();

  const Run& run_;
  Dice dice_;
  Tally tally_;
  Micros now_{};
  std::int64_t steps_ = 0;
  bool calm_ = false;
  std::vector<Agent> agents_;
  Clock fleet_clock_{500'000h};
  std::array<Micros, 3> member_skew_{};
  Micros leases_prolonged_at_{};

 private:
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
    std::string end;     ///< of a range of keys
    kube::Texts labels;  ///< in place of a name
  };

  // simulated_fleet.cpp
  void carry_out(std::size_t node, const fleet::Effects& effects, BootTime time);
  template <class Store>
  void send_calls(std::size_t node, Store& store, BootTime time);
  void disturb_all(Micros span);
  void elect();

  // network.cpp
  Micros delay(std::size_t node);
  void send(std::size_t node, const fleet::Outgoing& call);
  void at_member(const Route& route, const kv::Query& query);
  void send_back(const Route& route, kv::Reply reply, Micros span);
  void send_line(Watcher& watcher, kv::Reply line);
  void break_watches(std::size_t member, bool silently);
  void keep_house();

  // api_network.cpp
  void send(std::size_t node, const kube::Outgoing& call);
  void at_server(const Route& route, const kube::Query& query);
  void send_back(const Route& route, kube::Reply reply, Micros span);
  void send_event(Watcher& watcher, kube::Reply event);

  std::vector<std::string> names_;
  ApiModel api_;
  std::multimap<Micros, Action> agenda_;
  EtcdModel etcd_;
  std::array<Micros, 3> member_down_until_{};
  Micros no_leader_until_{};
  std::vector<Watcher> watchers_;
  core::Rules rules_;
};

}  // namespace nodelock::sim
