// The way between the agents and three API servers, where messages are lost, late or repeated.
#include "tests/sim/fleet/simulated_fleet.h"

namespace nodelock::sim {

/// A load balancer picks the server.
void SimulatedFleet::send(std::size_t node, const kube::Outgoing& call) {
  const Route route{node, agents_[node].life, call.id, (node + now_ / 20s) % member_skew_.size()};
  const bool lost = now_ < agents_[node].cut_off_until || mishap(200);
  const bool is_watch = std::holds_alternative<kube::Follow>(call.query);
  if (run_.trace)
    record("call", format("{} of node {}: kind {}{}", call.id, node, call.query.index(),
                          lost ? ", lost" : ""));
  // The call may have been to ring the bell of another node.
  if (lost) disturb_all(0s);
  if (lost || !is_watch) send_back(route, kube::Reply{0, "timed out"}, kube::call_timeout);
  if (lost) return;
  after(delay(node), [=, this] { at_server(route, call.query); });
  if (!is_watch && mishap(100)) {
    record("repeated request");
    after(dice_.between(0s, 20s), [=, this] { at_server({node, 0, 0, route.member}, call.query); });
  }
}

void SimulatedFleet::at_server(const Route& route, const kube::Query& query) {
  if (now_ < no_leader_until_)
    return send_back(route, kube::Reply{0, "the server is restarting"}, delay(route.node));
  if (mishap(300)) {
    record("too many requests");
    disturb_all(0s);
    return send_back(route, kube::Reply{.status = 429, .retry_after = 1s}, delay(route.node));
  }
  if (const auto* watch = std::get_if<kube::Follow>(&query)) {
    if (route.life != agents_[route.node].life) return;
    Watcher& watcher = watchers_.emplace_back(
        Watcher{.route = route, .key = watch->name, .labels = watch->labels});
    for (const kube::Reply& event : api_.first_events(*watch)) send_event(watcher, event);
    return;
  }

  kube::Reply reply = api_.apply(query);
  reply.date = WallTime{std::chrono::floor<std::chrono::seconds>(fleet_clock_.read(now_) +
                                                                 member_skew_[route.member])};
  if (mishap(200) || now_ < agents_[route.node].cut_off_until) {
    on_disturbed(route.node, now_ + 12s);
    return record("lost reply");
  }
  send_back(route, reply, delay(route.node));
}

void SimulatedFleet::send_back(const Route& route, kube::Reply reply, Micros span) {
  after(span, [this, route, reply = std::move(reply)] {
    at_agent(route.node, route.life, [route, reply](Agent& agent, BootTime now) {
      agent.leases->receive(route.id, reply, now);
    });
  });
}

/// A watch that has lost an event stays silent, until the connection is found dead.
void SimulatedFleet::send_event(Watcher& watcher, kube::Reply event) {
  const std::size_t node = watcher.route.node;
  if (watcher.silent) return;
  if (now_ < agents_[node].cut_off_until || mishap(100)) {
    record("a watch ends");
    watcher.silent = true;
    on_disturbed(node, now_ + 60s);
    return send_back(watcher.route, kube::Reply{dice_.one_in(2) ? 410 : 0},
                     std::max(watcher.last_line - now_, 0us) + dice_.between(0s, 30s));
  }
  watcher.last_line = std::max(watcher.last_line, now_ + delay(node));
  send_back(watcher.route, std::move(event), watcher.last_line - now_);
}

}  // namespace nodelock::sim
