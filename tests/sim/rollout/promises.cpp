#include "tests/sim/rollout/promises.h"

namespace nodelock::sim {
namespace {

/// The manual's bound: a node acts on what it has read at most this long ago.
constexpr Micros pause_bound = 2 * agent_timeout;
/// The rows are read before the orders.
constexpr Micros count_bound = 30s;
constexpr Micros known_silent_after = 3min + 10s + count_bound;
constexpr Micros age_slack = 5s;

bool is_in(const Server& server, const std::string& group) {
  return has(server.settings.group_names(), group);
}

}  // namespace

void Promises::require(bool so, const Server& server, std::string_view complaint) const {
  if (!so) throw Violation(format("at {}, {} {}", stage_.now() / 1ms, server.name, complaint));
}

void Promises::drain_begins(Server& server) {
  stage_.record("drain", server.name);
  // A node that has lost its power in an attempt is checked like one that has rebooted.
  const bool is_urgent = std::ranges::any_of(
      server.requests, [](const Order& request) { return request.is_urgent && !request.is_spent; });
  server.was_down = (is_urgent || server.may_be_in_maintenance) &&
                    (server.is_out() || (server.is_victim && server.booted_at > server.healthy_at));
  if (!server.drained_since) server.drained_since = stage_.now();
}

void Promises::work_begins(Server& server, bool is_action) {
  const Micros now = stage_.now();
  stage_.record(server.is_fleetlock ? "FleetLock reboot"
                : is_action         ? "action"
                                    : "reboot",
                server.name);
  require(now <= paused_from_ || now >= paused_until_, server,
          "begins, though the fleet is paused");
  require(now <= held_from_ || now >= held_until_, server, "begins, though an admin holds reboot");
  require_need(server, is_action);
  if (server.was_down) {
    stage_.record("a node that is down goes again");
  } else {
    for (const rollout::Group& group : server.settings.groups) require_room(server, group);
    require_order(server);
  }
  server.working_since = now;
  if (is_action) server.acted_at = now;
}

void Promises::require_need(Server& server, bool is_action) {
  bool is_needed = !is_action && server.sentinel_since;
  for (Order& request : server.requests) {
    if (request.is_action != is_action || request.is_spent) continue;
    const bool is_first = !std::exchange(is_needed, true);
    if (is_action)
      request.is_spent =
          is_first || request.acknowledged_at.value_or(Micros::max()) < stage_.now() - pause_bound;
    request.is_spent = request.is_spent && request.acknowledged_at;
  }
  require(is_needed, server, "begins, though it has done all that it was asked to");
}

std::int64_t Promises::limit_of(const Server& server, const std::string& group) const {
  const auto nodes = std::count_if(servers_.begin(), servers_.end(),
                                   [&](const Server& each) { return is_in(each, group); });
  const auto& groups = server.settings.groups;
  const rollout::Group& set = *std::find_if(groups.begin(), groups.end(),
                                            [&](const auto& each) { return each.name == group; });
  if (!set.is_share) return set.slots;
  // As the manual says: the most nodes that are no more than the share, but at least one.
  std::int64_t limit = 1;
  while ((limit + 1) * 100 <= nodes * set.slots) ++limit;
  return limit;
}

bool Promises::counts_against(const Server& other, const Server& server,
                              const rollout::Group& group) const {
  const Micros now = stage_.now();
  const bool counts_for_good =
      server.settings.on_expiry != rollout::OnLoss::free && !is_excused(other);
  if (is_excused(other)) return false;
  if (other.in_maintenance_since && now < other.maintenance_until - 1min) return true;
  if (other.working_since) {
    const Micros away = now - *other.working_since;
    // A node with a higher limit of its own may begin after this one has counted.
    const bool may_race = other.was_down || group.is_share ||
                          limit_of(other, group.name) > limit_of(server, group.name);
    if (may_race && away < count_bound) return false;
    return counts_for_good || away < (other.is_fleetlock ? roll_out_ttl / 4 : roll_out_ttl * 2 / 3);
  }
  if (now < other.soaks_until &&
      (counts_for_good || !(other.is_victim || other.checks_its_cluster)))
    return true;
  // A node that cannot say that its service is dead falls silent.
  const auto down_since = other.off_since ? other.off_since : other.sick_since;
  return counts_for_good && other.has_a_row && down_since && !other.is_fleetlock &&
         now > std::max(*down_since, stage_.leases_prolonged_at()) + known_silent_after;
}

void Promises::require_room(const Server& server, const rollout::Group& group) {
  std::vector<std::string> down;
  for (const Server& other : servers_) {
    if (&other != &server && is_in(other, group.name) && counts_against(other, server, group))
      down.push_back(other.name);
  }
  if (!down.empty()) stage_.record("begins beside another node");
  require(std::ssize(down) < limit_of(server, group.name), server,
          format("takes {} past its limit, since {} is down", group.name, joined(down)));
}

void Promises::require_order(const Server& server) {
  const bool only_for_its_sentinel =
      std::all_of(server.requests.begin(), server.requests.end(),
                  [](const Order& request) { return request.is_spent; });
  for (const Server& other : servers_) {
    const bool is_canary =
        !server.settings.after.empty() && is_in(other, server.settings.after.front());
    const bool is_replica = server.is_primary && !other.is_primary && !other.is_fleetlock &&
                            is_in(other, server.settings.groups.front().name);
    if ((!is_canary && !is_replica) || is_excused(other)) continue;
    stage_.record(is_canary ? "goes after the canary" : "goes after a replica");
    require(!other.working_since || stage_.now() < *other.working_since + count_bound, server,
            "does not wait for the canary to come back");
    require(!other.sick_since || !other.has_a_row ||
                stage_.now() <
                    std::max(*other.sick_since, stage_.leases_prolonged_at()) + known_silent_after,
            server, "follows a canary whose service is dead");
    require(stage_.now() >= other.soaks_until, server, "does not wait for the canary's soak");
    require(!only_for_its_sentinel || !other.sentinel_since ||
                other.sentinel_since > server.sentinel_since,
            server, "goes before the canary, whose need is older");
  }
}

bool Promises::passes_check(const Server& server) const {
  const auto is_off = [&](const Server& peer) {
    return peer.off_since && is_in(peer, server.settings.groups.front().name);
  };
  return !server.sick_since &&
         !(server.checks_its_cluster && std::ranges::any_of(servers_, is_off));
}

void Promises::booted(Server& server) {
  stage_.record("boot", server.name);
  server.booted_at = stage_.now();
  server.off_since.reset();
  server.sentinel_since.reset();
  for (Order& request : server.requests) {
    if (!request.is_action && request.acknowledged_at) request.is_spent = true;
  }
}

void Promises::back_in_service(Server& server, bool after_work) {
  require(!server.in_maintenance_since || server.maintenance_until == 0s, server,
          "ends its maintenance by itself");
  server.in_maintenance_since.reset();
  server.drained_since.reset();
  if (!after_work) return;
  stage_.record("healthy", server.name);
  if (server.working_since && !server.may_be_in_maintenance)
    server.soaks_until = stage_.now() + server.settings.soak - 5s;
  server.working_since.reset();
  server.healthy_at = stage_.now();
}

void Promises::paused(Micros until) {
  if (stage_.now() >= paused_until_) paused_from_ = stage_.now() + pause_bound;
  paused_until_ = std::max(paused_until_, until);
}

void Promises::held_until(Micros until) {
  held_from_ = stage_.now() + pause_bound;
  held_until_ = until;
}

/// The checker lets an excuse last until its deadline. The scenarios show that it can end earlier.
void Promises::excusing(Server& server, Micros span) {
  server.excused_until = server.was_excused_at =
      std::max(server.excused_until, stage_.now() + span + 2min);
}

void Promises::saw_table(const rollout::FleetTable& table, Micros asked_at) {
  stage_.record(format("status {}", table.code() ? name_of(*table.code()) : "0"));
  for (Server& server : servers_) {
    const bool was_out = std::min(server.drained_since.value_or(asked_at),
                                  server.working_since.value_or(asked_at)) < asked_at;
    require(table.code() || !was_out || !server.has_a_row, server,
            "is out of service, and status --all is 0");
    require(table.code() || !server.has_a_row || !server.sick_since || server.is_fleetlock ||
                asked_at <
                    std::max(*server.sick_since, stage_.leases_prolonged_at()) + known_silent_after,
            server, "has a dead service, and status --all is 0");
    const bool has_line =
        std::ranges::count(table.lines, server.name, &rollout::TableLine::node) > 0;
    require(has_line || !server.has_a_row, server, "has lost its row, and nobody has forgotten it");
    for (const rollout::TableLine& line : table.lines) {
      if (line.node() != server.name) continue;
      if (asked_at > server.excused_until && !line.posted.id.empty()) server.has_a_row = true;
      if (line.cause == rollout::Cause::maintenance && line.state == rollout::NodeState::down &&
          server.maintenance_until > stage_.now() && server.drained_since &&
          !server.in_maintenance_since)
        server.in_maintenance_since = stage_.now();
      stage_.record(format("shown as {}{}{}", name_of(line.state), line.cause ? " " : "",
                           line.cause ? name_of(*line.cause) : ""),
                    format("{}: {}", server.name, line.detail));
      require(
          server.is_victim || server.checks_its_cluster ||
              (line.state != rollout::NodeState::lost && line.state != rollout::NodeState::failed),
          server,
          format("has always come back in time, and is shown as {}: {}", name_of(line.state),
                 line.detail));
    }
  }
}

bool Promises::has_met(const Server& server, const Order& request) const {
  return request.is_action ? server.acted_at > request.asked_at
                           : server.booted_at + age_slack > request.asked_at;
}

void Promises::told_done(const std::string& id, Micros asked_at) {
  stage_.record(id.empty() ? "wait exits 0" : "request --wait exits 0");
  for (const Server& server : servers_) {
    if (!server.has_a_row || server.was_excused_at >= asked_at ||
        (id.empty() && server.may_be_in_maintenance))
      continue;
    if (id.empty() && !server.is_fleetlock)
      require(server.sentinel_since.value_or(asked_at) >= asked_at, server,
              "needs a reboot, and wait exits 0");
    for (const Order& request : server.requests) {
      if (request.id != id) continue;
      require(has_met(server, request), server,
              "has not done the work, and request --wait exits 0");
      const bool is_first_work = server.healthy_at < request.asked_at &&
                                 (request.is_action || server.working_since < server.booted_at);
      require(!server.working_since || !is_first_work, server,
              "is not healthy, and request --wait exits 0");
    }
  }
}

std::string Promises::debt() const {
  for (const Server& server : servers_) {
    if (server.is_out() || server.off_since) return format("{} is out of service", server.name);
    if (server.sentinel_since) return format("{} needs a reboot", server.name);
    for (const Order& request : server.requests) {
      // An action that was interrupted has not run, but is not tried again either.
      const bool is_owed = request.acknowledged_at && !request.may_be_cancelled &&
                           !(request.is_action && server.is_victim);
      if (is_owed && !has_met(server, request))
        return format("{} has not met the request {}", server.name, request.id);
    }
  }
  return "";
}

}  // namespace nodelock::sim
