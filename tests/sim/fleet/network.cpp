// The way between the agents and the members, where messages are lost, late or repeated.
#include "protocol/base/text.h"
#include "tests/sim/fleet/simulated_fleet.h"

namespace nodelock::sim {
namespace {

kv::Reply failure(const char* why) { return {kv::Fault{.message = why}}; }

}  // namespace

Micros SimulatedFleet::delay(std::size_t node) {
  if (!mishap(150)) return agents_[node].distance + dice_.between(0ms, 3ms);
  const Micros late = dice_.between(0s, dice_.one_in(4) ? 40s : 2s);
  record("late message");
  on_disturbed(node, now_ + late + 12s);
  return late;
}

void SimulatedFleet::send(std::size_t node, const fleet::Outgoing& call) {
  const Route route{node, agents_[node].life, call.id, std::stoul(call.url)};
  const bool lost =
      now_ < agents_[node].cut_off_until || now_ < member_down_until_[route.member] || mishap(200);
  const bool is_watch = std::holds_alternative<kv::Watch>(call.query);
  if (run_.trace)
    record("call", format("{} of node {} to {}: kind {}{}", call.id, node, call.url,
                          call.query.index(), lost ? ", lost" : ""));
  if (lost) on_disturbed(node, now_ + 12s);
  if (lost || !is_watch) send_back(route, failure("timed out"), fleet::call_timeout);
  if (lost) return;
  after(delay(node), [=, this] { at_member(route, call.query); });
  if (!is_watch && mishap(100)) {
    record("repeated request");
    on_disturbed(node, now_ + 32s);
    after(dice_.between(0s, 20s), [=, this] { at_member({node, 0, 0, route.member}, call.query); });
  }
}

void SimulatedFleet::at_member(const Route& route, const kv::Query& query) {
  const bool lists = std::holds_alternative<kv::ListMembers>(query);
  if (now_ < no_leader_until_ && !lists)
    return send_back(route, failure("no leader"), delay(route.node));
  if (const auto* watch = std::get_if<kv::Watch>(&query)) {
    if (route.life != agents_[route.node].life) return;
    return send_line(
        watchers_.emplace_back(Watcher{.route = route, .key = watch->key, .end = watch->end}),
        {.revision = etcd_.revision()});
  }

  kv::Reply reply = etcd_.apply(query, now_);
  if (lists) reply.voters = {{"0"}, {"1"}, {"2"}};
  reply.date = WallTime{std::chrono::floor<std::chrono::seconds>(fleet_clock_.read(now_) +
                                                                 member_skew_[route.member])};
  if (mishap(200) || now_ < agents_[route.node].cut_off_until) {
    on_disturbed(route.node, now_ + 12s);
    return record("lost reply");
  }
  send_back(route, reply, delay(route.node));
  if (mishap(200)) send_back(route, reply, delay(route.node));
}

void SimulatedFleet::send_back(const Route& route, kv::Reply reply, Micros span) {
  reply.cluster_id = "cluster";
  reply.member_id = std::to_string(route.member);
  after(span, [this, route, reply = std::move(reply)] {
    at_agent(route.node, route.life, [route, reply](Agent& agent, BootTime now) {
      agent.store->receive(route.id, reply, now);
    });
  });
}

/// The lines of a watch keep their order. After a line is lost, no more come.
void SimulatedFleet::send_line(Watcher& watcher, kv::Reply line) {
  const std::size_t node = watcher.route.node;
  watcher.silent = watcher.silent || now_ < agents_[node].cut_off_until;
  if (watcher.silent) return on_disturbed(node, now_ + 40s);
  watcher.last_line = std::max(watcher.last_line, now_ + delay(node));
  send_back(watcher.route, std::move(line), watcher.last_line - now_);
}

void SimulatedFleet::break_watches(std::size_t member, bool silently) {
  for (Watcher& watcher : watchers_) {
    if (watcher.route.member != member) continue;
    if (is_on_kubernetes()) {
      if (!watcher.silent)
        send_back(watcher.route, kube::Reply{}, std::max(watcher.last_line - now_, 0us));
    } else if (!silently) {
      send_line(watcher, failure("the watch has ended"));
    }
    watcher.silent = true;
  }
}

/// What etcd does by itself.
void SimulatedFleet::keep_house() {
  now_ < no_leader_until_ ? elect() : etcd_.expire_leases(now_);
  if (dice_.one_in(10)) {
    record("compaction");
    etcd_.compact();
  }
  after(500ms, [this] { keep_house(); });
}

}  // namespace nodelock::sim
