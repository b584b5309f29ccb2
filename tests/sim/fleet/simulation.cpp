#include "tests/sim/fleet/simulation.h"

namespace nodelock::sim {

/// In some runs, the last two nodes are clones of one machine.
FleetSimulation::FleetSimulation(const Run& run)
    : SimulatedFleet(run,
                     {"node0", "node1", "node2", "node3", run.seed % 3 == 0 ? "node3" : "node4"}) {
  for (std::size_t i = 0; i < clients_.size(); ++i) {
    clients_[i].node = i % agents_.size();
    clients_[i].admin = i % 4 != 1;
    if (i == 6) clients_[i].guest = "guest";
    if (i >= 12) clients_[i] = {.node = i % agents_.size(), .note = format("note{}", i)};
    after(0s, [this, i] { move(clients_[i]); });
  }
}

Tally FleetSimulation::run() {
  while (steps_ < run_.steps) {
    calm_ = false;
    const Millis gap = dice_.between(2s, 40s);
    for (const Micros end = now_ + dice_.between(0s, 2min); now_ < end;) {
      inject_fault();
      for (const Micros next = now_ + dice_.between(0s, gap); now_ < next;) step();
    }
    require_progress();
  }
  return tally_;
}

/// Once the faults stop, every client gets the lock that it waits for.
void FleetSimulation::require_progress() {
  calm_down();
  for (Client& client : clients_) client.grants = 0;
  for (const Micros give_up = now_ + 10min; now_ < give_up; step()) {
    if (std::all_of(clients_.begin(), clients_.end(),
                    [](const Client& each) { return each.note || each.grants > 1; }))
      return;
  }
  throw Violation("ten minutes after the last fault, a client has not had its turn");
}

void FleetSimulation::on_parked(core::Ticket ticket) {
  if (const Client* client = asker_of(ticket)) checker_.parked(*client->question, now_);
}

void FleetSimulation::on_restart(std::size_t node) {
  for (Client& client : clients_) {
    if (client.node == node && client.question) give_up(client);
  }
}

/// Member 0 is the one whose clock may be wrong, so only the other two count as right.
Moment FleetSimulation::moment() const {
  const auto [slowest, fastest] = std::minmax(member_skew_[1], member_skew_[2]);
  const WallTime time{fleet_clock_.read(now_)};
  return {now_, time + slowest, time + fastest};
}

}  // namespace nodelock::sim
