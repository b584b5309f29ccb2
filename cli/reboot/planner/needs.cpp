// What the node has to do: the sentinel, its own requests, and those of the fleet.
#include "cli/reboot/planner/planner.h"
#include "protocol/base/duration.h"
#include "protocol/base/limits.h"

namespace nodelock::reboot {
namespace {

/// By this much the age of an order in the fleet may differ from what this node measures.
constexpr Micros age_slack = 2s;
/// So many finished requests are remembered beside those that still stand.
constexpr std::size_t spare_requests = 16;

Need need_of(const RebootRequest& order, const Stamp& now) {
  const WallTime since = order.first_given.value_or(order.at.wall);
  Need need{.reason = order.reason,
            .since = since,
            .age = order.at.age(now) + std::max<Micros>(order.at.wall - since, 0s),
            .urgent = order.now,
            .requested = true,
            .by = order.by,
            .action = order.action};
  if (!order.id.empty()) {
    need.requests = {order.id};
    need.youngest = order.at.age(now);
  }
  return need;
}

/// One run answers both. The later of the two gives the reason.
void merge(Need& need, const Need& later) {
  need.reason = later.reason;
  need.by = later.by;
  need.since = std::min(need.since, later.since);
  need.age = std::max(need.age, later.age);
  need.youngest = std::min(need.youngest, later.youngest);
  need.urgent = need.urgent || later.urgent;
  need.requested = need.requested || later.requested;
  need.requests.insert(need.requests.end(), later.requests.begin(), later.requests.end());
}

Micros epoch_of(const Stamp& stamp) {
  return stamp.wall.time_since_epoch() - stamp.boot.time_since_epoch();
}

}  // namespace

const FinishedRequest* finished_request(const State& state, const std::string& id) {
  for (const FinishedRequest& request : state.finished) {
    if (request.id == id) return &request;
  }
  return nullptr;
}

std::string name_of_boot(const Stamp& start) {
  constexpr std::size_t digits = 8;
  return fingerprint(format("{} {}", start.boot_id, start.boot.time_since_epoch().count()))
      .substr(0, digits);
}

/// Returns the request for a reboot that was given on this node and still waits for it, or null.
const RebootRequest* Planner::request() const {
  const auto& order = seen_.orders.request;
  return order && order->at != state_.answered_request ? &*order : nullptr;
}

const FleetOrders* Planner::known_orders() const {
  if (!settings_.fleet()) return nullptr;
  const auto& fresh = seen_.answers.fleet;
  return fresh && !fresh->error ? fresh.get() : seen_.fleet.get();
}

/// Returns the known orders, or none.
const FleetOrders& Planner::fleet_orders() const {
  static const FleetOrders none;
  return known_orders() != nullptr ? *known_orders() : none;
}

/// A sentinel that a reboot has not cleared must not put its node first in line again.
WallTime Planner::waiting_since(const Need& need) const {
  return state_.last_reboot ? std::max(need.since, state_.last_reboot->at.wall) : need.since;
}

rollout::Addressee Planner::addressee() const {
  return {seen_.identity.node, settings_.group_names(), seen_.identity.handle};
}

bool Planner::must_ask_for_requests() const {
  return settings_.fleet() && settings_.accept_requests && !seen_.fleet && !seen_.answers.fleet;
}

std::vector<Need> Planner::single_needs() const {
  std::vector<Need> needs;
  const Findings& findings = state_.findings;
  if (findings.needed_since && findings.sentinel_failure.empty() && findings.at.same_boot(now_)) {
    const std::string reason = findings.reason.value_or(
        settings_.sentinel_command.empty() ? format("{} exists", settings_.sentinel)
                                           : "the sentinel command asks for a reboot");
    needs.push_back({std::string(shortened(printable(reason), limits::reason_bytes)),
                     findings.needed_since->wall, findings.needed_since->age(now_)});
  }
  if (const auto most = settings_.max_uptime; most && state_.boot->age(now_) >= *most) {
    // The sentinel's reason says more, so this one comes first.
    needs.insert(needs.begin(),
                 {format("the node has been up for its max-uptime of {}", format_duration(*most)),
                  state_.boot->wall + *most, state_.boot->age(now_) - *most});
  }
  if (const FleetOrders* orders = known_orders(); orders != nullptr && settings_.accept_requests) {
    for (const rollout::FleetRequest& order : orders->requests) {
      if (!order.targets.contains(seen_.identity.handle) ||
          finished_request(state_, order.id) != nullptr)
        continue;
      const Micros age = order.age + (now_.boot - orders->asked_at);
      needs.push_back({order.reason,
                       order.given,
                       age,
                       order.now,
                       true,
                       order.by,
                       order.action,
                       {order.id},
                       age});
    }
  }
  if (const RebootRequest* order = request()) needs.push_back(need_of(*order, now_));
  if (const auto& order = seen_.orders.action;
      order && finished_request(state_, order->id) == nullptr)
    needs.push_back(need_of(*order, now_));

  for (Need& need : needs) {
    if (!need.reason.empty()) continue;
    need.reason = need.action.empty() ? "a reboot was requested"
                                      : format("the action {} was requested", need.action);
  }
  return needs;
}

/// An attempt keeps to the work that it began for. Otherwise --now goes first, then the other
/// requests by their age, and then the sentinel.
std::optional<Need> Planner::need() const {
  std::map<std::string, Need> by_action;
  for (const Need& single : single_needs()) {
    if (const auto [found, is_new] = by_action.emplace(single.action, single); !is_new)
      merge(found->second, single);
  }
  const auto rank = [](const Need& need) {
    return std::tuple(need.urgent, need.requested, need.age);
  };
  const bool is_bound = state_.attempt && owns_attempt() && pass_.phase != Phase::finishing;
  std::optional<Need> first;
  for (const auto& [action, need] : by_action) {
    if (is_bound ? action == attempt().action : !first || rank(need) > rank(*first)) first = need;
  }
  return first;
}

/// After a soft reboot, and in a container, the boot clock runs on. The boot then counts from now.
void Planner::record_boot() {
  auto& boot = state_.boot;
  if (boot && !boot->is_across_a_reboot(now_)) {
    if (std::chrono::abs(epoch_of(*boot) - epoch_of(now_)) > 1min)
      boot->wall = now_.wall - boot->age(now_);
    return;
  }
  std::optional<Stamp> earlier = boot;
  if (state_.last_pass) earlier = state_.last_pass->at;
  if (state_.attempt) earlier = attempt().at;
  const bool clock_ran_on =
      earlier && earlier->is_across_a_reboot(now_) &&
      (earlier->same_boot(now_) || std::chrono::abs(epoch_of(*earlier) - epoch_of(now_)) < 5s);
  boot = now_;
  if (clock_ran_on) return;
  boot->wall -= now_.boot.time_since_epoch();
  boot->boot = {};
}

void Planner::record_requests() {
  const FleetOrders* orders = known_orders();
  auto& finished = state_.finished;
  for (const rollout::FleetRequest& order : fleet_orders().requests) {
    const auto target = order.targets.find(seen_.identity.handle);
    if (target == order.targets.end() || !order.action.empty() ||
        finished_request(state_, order.id) != nullptr)
      continue;
    // The row that the request was made from may have been older than this boot.
    const Micros age = order.age + (now_.boot - orders->asked_at);
    if (target->second != name_of_boot(*state_.boot) && state_.boot->age(now_) <= age + age_slack)
      finished.push_back({order.id});
  }
  if (!state_.attempt || (!attempt().booted && !attempt().drained)) {
    for (FinishedRequest& request : finished) request.proven = true;
  }

  if (settings_.fleet() && orders == nullptr) return;
  std::size_t surplus = finished.size() - std::min(finished.size(), spare_requests);
  std::erase_if(finished, [&](const FinishedRequest& request) {
    if (surplus == 0) return false;
    --surplus;
    const bool is_own = seen_.orders.action && seen_.orders.action->id == request.id;
    return !is_own && (orders == nullptr || orders->request(request.id) == nullptr);
  });
}

void Planner::finish_requests(bool failed) {
  for (const std::string& id : attempt().requests) {
    std::erase_if(state_.finished,
                  [&](const FinishedRequest& request) { return request.id == id; });
    state_.finished.push_back({id, failed});
  }
}

}  // namespace nodelock::reboot
