#include "tests/sim/fleet/simulated_fleet.h"

#include "protocol/base/text.h"

namespace nodelock::sim {
namespace {

/// A waiter may lose its place for as long after a fault as its lease or its turn can lapse.
constexpr Micros after_effects = 12s;

}  // namespace

void SimulatedFleet::Clock::slew(Micros now, double new_rate) {
  const Micros reading = read(now);
  rate = new_rate;
  offset += reading - read(now);
}

SimulatedFleet::SimulatedFleet(const Run& run, std::vector<std::string> names)
    : run_(run), dice_(run.seed), agents_(names.size()), names_(std::move(names)) {
  for (Micros& skew : member_skew_) skew = dice_.between(0ms, 1s);
  etcd_.on_change = [this](const kv::Entry& entry) {
    for (Watcher& watcher : watchers_) {
      if (watcher.key == entry.key || (watcher.key < entry.key && entry.key < watcher.end))
        send_line(watcher, {.revision = entry.revision, .events = {entry}});
    }
  };
  api_.on_change = [this](const kube::Reply& event) {
    for (Watcher& watcher : watchers_) {
      const kube::Lease& lease = event.leases.front();
      if (watcher.key.empty() ? std::ranges::includes(lease.labels, watcher.labels)
                              : watcher.key == lease.name)
        send_event(watcher, event);
    }
  };
  record(is_on_kubernetes() ? "on Kubernetes" : "on etcd");
  for (std::size_t node = 0; node < agents_.size(); ++node) {
    agents_[node].distance = node == 0 ? 60ms : 1ms;
    after(0s, [this, node] { start_agent(node); });
  }
  keep_house();
}

void SimulatedFleet::calm_down() {
  calm_ = true;
  etcd_.over_quota = etcd_.next_write_fills = false;
  record("calm");
}

void SimulatedFleet::elect() {
  leases_prolonged_at_ = now_;
  etcd_.elect(now_);
}

void SimulatedFleet::step() {
  auto event = agenda_.extract(agenda_.begin());
  now_ = event.key();
  ++steps_;
  event.mapped()();
}

void SimulatedFleet::record(std::string_view kind, std::string_view detail) {
  ++tally_[std::string(kind)];
  if (run_.trace) run_.trace(format("{:>9} {} {}", now_ / 1ms, kind, detail));
}

void SimulatedFleet::start_agent(std::size_t node) {
  Agent& agent = agents_[node];
  const std::string& name = names_[node];
  std::erase_if(watchers_, [&](const Watcher& watcher) { return watcher.route.node == node; });
  const core::Node identity{name + agent.id_suffix, name, dice_.engine() >> 2U};
  agent.fleet.reset();
  agent.store = std::make_unique<fleet::EtcdStore>(
      fleet::EtcdSettings{.urls = {"0", "1", "2"}, .node = identity});
  agent.leases = std::make_unique<kube::LeaseStore>(identity, 1);
  agent.fleet = std::make_unique<fleet::Fleet>(
      is_on_kubernetes() ? static_cast<fleet::store::Store&>(*agent.leases) : *agent.store, rules_,
      identity, 20s);
  agent.frozen_until = now_;
  at_agent(node, ++agent.life, [](Agent&, BootTime) {});
}

void SimulatedFleet::at_agent(std::size_t node, std::uint64_t life,
                              const std::function<void(Agent&, BootTime)>& event) {
  Agent& agent = agents_[node];
  if (agent.life != life) return;
  if (now_ < agent.frozen_until)
    return after(agent.frozen_until - now_, [=, this] { at_agent(node, life, event); });
  const BootTime time{agent.clock.read(now_)};
  agent.leases->set_wall_clock(WallTime{fleet_clock_.read(now_) + member_skew_[1]}, time);
  event(agent, time);
  carry_out(node, agent.fleet->advance(time), time);
}

template <class Store>
void SimulatedFleet::send_calls(std::size_t node, Store& store, BootTime time) {
  for (const fleet::CallId id : store.take_broken_off()) {
    std::erase_if(watchers_, [&](const Watcher& each) {
      return each.route.node == node && each.route.id == id;
    });
  }
  for (const auto& call : store.take_outgoing(time)) send(node, call);
  store.take_warnings();
}

void SimulatedFleet::carry_out(std::size_t node, const fleet::Effects& effects, BootTime time) {
  Agent& agent = agents_[node];
  is_on_kubernetes() ? send_calls(node, *agent.leases, time) : send_calls(node, *agent.store, time);
  for (const char* rarity : effects.rarities) record(rarity);
  for (const core::Ticket ticket : effects.parked) {
    record("waits", format("#{}", ticket));
    on_parked(ticket);
  }
  for (const core::Answer& answer : effects.answers) on_answer(answer.ticket, answer.result);

  const Micros left = std::max(effects.wake_at - BootTime{agent.clock.read(now_)}, 0us);
  agent.turns_in_a_row = left > 0s ? 0 : agent.turns_in_a_row + 1;
  if (agent.turns_in_a_row > 3) throw Violation(format("the agent of node {} spins", node));
  after(std::chrono::ceil<Micros>(std::min<Micros>(left, 1h) / agent.clock.rate) + 1us,
        [this, node, life = agent.life, alarm = ++agent.alarm] {
          if (agents_[node].alarm == alarm) {
            at_agent(node, life, [](Agent&, BootTime) {});
          } else {
            --steps_;
          }
        });
}

void SimulatedFleet::disturb_all(Micros span) {
  for (std::size_t node = 0; node < agents_.size(); ++node)
    on_disturbed(node, now_ + span + after_effects);
}

void SimulatedFleet::inject_fault() {
  const std::size_t node = dice_.below(std::ssize(agents_));
  const std::size_t member = dice_.below(std::ssize(member_skew_));
  Agent& agent = agents_[node];
  const Micros span = dice_.between(0s, dice_.one_in(3) ? 30s : 3s);
  const double rate = 1 + most_slew * static_cast<double>(dice_.below(3) - 1);
  const auto happens = [&](const char* kind) {
    record(kind, format("node {} or member {}, {} ms", node, member, span / 1ms));
  };
  switch (dice_.below(10)) {
    case 0:
      agent.frozen_until = std::max(agent.frozen_until, now_ + span);
      on_disturbed(node, now_ + span + after_effects);
      return happens("frozen agent");
    case 1:
      agent.cut_off_until = now_ + span;
      on_disturbed(node, now_ + span + after_effects);
      return happens("partition");
    case 2:
      happens("restart");
      on_disturbed(node, now_);
      on_restart(node);
      return start_agent(node);
    case 3:
      no_leader_until_ = now_ + span;
      for (std::size_t each = 0; each < member_skew_.size(); ++each) break_watches(each, false);
      disturb_all(span);
      return happens("election");
    case 4:
      member_down_until_[member] = now_ + span;
      break_watches(member, dice_.one_in(2));
      disturb_all(span + 20s);
      return happens("member down");
    case 5:
      fleet_clock_.slew(now_, rate);
      return happens("slewed members");
    case 6:
      agent.clock.slew(now_, rate);
      return happens("slewed node");
    case 7:
      member_skew_[0] = dice_.one_in(2) ? dice_.between(-2h, 2h) : dice_.between(-5s, 5s);
      // A wrong API server makes its nodes refuse, so it is mended.
      if (is_on_kubernetes()) after(span, [this] { member_skew_[0] = member_skew_[1]; });
      if (is_on_kubernetes()) disturb_all(span + 50s);
      return happens("wrong clock");
    case 8:
      etcd_.next_write_fills = true;
      after(span, [this] { etcd_.over_quota = etcd_.next_write_fills = false; });
      disturb_all(span);
      return happens("over quota");
    default:
      // Elections in quick succession keep the leases of dead agents alive.
      for (Micros at{}; at < 4 * span; at += 2s) after(at, [this] { elect(); });
      return happens("prolonged leases");
  }
}

}  // namespace nodelock::sim
