#include "cli/reboot/needs/needs.h"

#include "cli/reboot/inputs/kernel_release.h"
#include "protocol/base/duration.h"
#include "protocol/base/limits.h"

namespace nodelock::reboot {
namespace {

Need need_of(const Order& request, const Stamp& now) {
  const WallTime since = request.first_given.value_or(request.at.wall);
  return {.reason = request.reason.empty() ? request.work() + " was requested" : request.reason,
          .since = since,
          .age = request.age(now) + std::max<Micros>(request.at.wall - since, 0s),
          .urgent = request.now || request.kind == OrderKind::maintenance,
          .by = request.by,
          .work = {request.action, request.kind == OrderKind::maintenance},
          .requests = {request.id}};
}

/// One run answers both. The later of the two gives the reason.
void merge(Need& need, const Need& later) {
  need.reason = later.reason;
  need.by = later.by;
  need.since = std::min(need.since, later.since);
  need.age = std::max(need.age, later.age);
  need.urgent = need.urgent || later.urgent;
  need.requests.insert(need.requests.end(), later.requests.begin(), later.requests.end());
}

std::map<Work, Need> needs_by_work(const Needs& needs, const Situation& at) {
  std::map<Work, Need> all;
  const auto add = [&](const Need& need) {
    if (const auto [found, is_new] = all.emplace(need.work, need); !is_new)
      merge(found->second, need);
  };
  const Micros uptime = needs.boot->age(at.now);
  if (const auto most = at.settings.max_uptime; most && uptime >= *most) {
    add({format("the node has been up for its max-uptime of {}", format_duration(*most)),
         needs.boot->wall + *most, uptime - *most});
  }
  const Findings& findings = needs.findings;
  if (findings.needed_since && findings.sentinel_failure.empty() && findings.at.same_boot(at.now)) {
    const std::string reason = findings.reason.value_or(
        at.settings.sentinel_command.empty() ? format("{} exists", at.settings.sentinel)
                                             : "the sentinel command asks for a reboot");
    add({std::string(shortened(printable(reason), limits::reason_bytes)),
         findings.needed_since->wall, findings.needed_since->age(at.now)});
  }
  for (const Order& request : needs.requests.open(at)) add(need_of(request, at.now));
  if (const auto& kept = needs.requests.maintenance; kept && kept->order.left(at.now) > 0s)
    add(need_of(kept->order, at.now));
  return all;
}

Micros epoch_of(const Stamp& stamp) {
  return stamp.wall.time_since_epoch() - stamp.boot.time_since_epoch();
}

/// No reboot clears a need that is back within the hour.
bool has_endless_need(const Settings& settings) {
  return settings.max_uptime && *settings.max_uptime <= 1h;
}

/// After a soft reboot, and in a container, the boot clock runs on. The boot then counts from now.
void record_boot(std::optional<Stamp>& boot, std::optional<Stamp> earlier, const Situation& at) {
  const Stamp& now = at.now;
  if (boot && !boot->is_across_a_reboot(now)) {
    if (std::chrono::abs(epoch_of(*boot) - epoch_of(now)) > 1min)
      boot->wall = now.wall - boot->age(now);
    return;
  }
  if (!earlier) earlier = boot;
  const bool clock_ran_on =
      earlier && earlier->is_across_a_reboot(now) &&
      (earlier->same_boot(now) || std::chrono::abs(epoch_of(*earlier) - epoch_of(now)) < 5s);
  boot = now;
  if (clock_ran_on) return;
  boot->wall -= now.boot - at.seen.init_started;
  boot->boot = at.seen.init_started;
}

void record_sentinel(Findings& findings, const Sentinel& sentinel, const Stamp& now) {
  const Findings before = findings;
  findings.sentinel_failure = sentinel.failure;
  findings.reason = sentinel.reason.empty() ? std::nullopt : std::optional(sentinel.reason);
  findings.kernel = sentinel.kernel;
  findings.asked_dnf_for = sentinel.asked_dnf_for;
  if (sentinel.needed && !findings.needed_since) {
    const Micros age = std::max<Micros>(now.wall - sentinel.since.value_or(now.wall), 0s);
    findings.needed_since = {now.wall - age, now.boot - age, now.boot_id, {}, now.clock_behind};
  } else if (!sentinel.needed && sentinel.failure.empty()) {
    findings.needed_since.reset();
  }
  if (findings != before || !findings.at.same_boot(now)) findings.at = now;
}

}  // namespace

std::optional<Need> Needs::first(const Situation& at, const std::vector<std::string>* known) const {
  const auto rank = [&](const Need& need) {
    const auto is_new = [&](const std::string& id) { return known != nullptr && !has(*known, id); };
    return std::tuple(std::ranges::any_of(need.requests, is_new), need.work.is_maintenance,
                      need.urgent, need.is_requested(), need.age);
  };
  std::optional<Need> found;
  for (const auto& [work, need] : needs_by_work(*this, at)) {
    if (!found || rank(need) > rank(*found)) found = need;
  }
  return found;
}

std::optional<Need> Needs::of_work(const Situation& at, const Work& work) const {
  auto entry = needs_by_work(*this, at).extract(work);
  return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
}

WallTime Needs::waiting_since(const Need& need) const {
  return last_reboot ? std::max(need.since, last_reboot->at.wall) : need.since;
}

std::string Needs::name_of_boot() const {
  constexpr std::size_t digits = 8;
  return fingerprint(format("{} {}", boot->boot_id, boot->boot.time_since_epoch().count()))
      .substr(0, digits);
}

void Needs::take_in(const Situation& at, const std::optional<Stamp>& last_active,
                    bool has_run_command) {
  if (!pass.looks) {
    pass.looks = at.seen.fleet ? at.seen.fleet->looks_of(at.addressee()) : looked;
    std::erase_if(*pass.looks, [](const rollout::Look& look) { return look.group.empty(); });
    for (const rollout::Look& look : at.seen.orders.looks_of({})) pass.looks->push_back(look);
  }
  record_boot(boot, last_active, at);
  if (!cold_boot || !cold_boot->same_boot(at.now)) cold_boot = boot;
  if (missed_kernel == at.seen.kernel || is_newer_kernel(at.seen.kernel, missed_kernel))
    missed_kernel.clear();

  if (const auto& sentinel = at.seen.answers.sentinel) {
    // A boot that the coordinator did not make may have cleared the sentinel unseen.
    if (!findings.at.same_boot(at.now) && !has_run_command) findings = {};
    record_sentinel(findings, *sentinel, at.now);
    if (!sentinel->needed && sentinel->failure.empty() && !has_endless_need(at.settings))
      repeats = 0;
  }
  if (const auto& blockers = at.seen.answers.blockers) findings.blockers = *blockers;
  if (const auto& last_if = at.seen.answers.last_if) findings.goes_last = last_if->goes_last;
  if (at.settings.last_if.empty()) findings.goes_last = false;
  kernel = at.seen.kernel;
  if (const auto& earlier = at.seen.identity.earlier) requests.read_back(earlier->row);
  requests.take_in(at, *boot, name_of_boot());
}

void Needs::record_kernel(const Situation& at, const std::string& before,
                          const std::string& wanted) {
  const std::string& running = at.seen.kernel;
  if (is_newer_kernel(wanted, running) && wanted != before) missed_kernel = wanted;
}

void Needs::record_reboot(const Situation& at, const Stamp& intent, const std::string& reason) {
  last_reboot = {at.now, reason};
  if (findings.needed_since || has_endless_need(at.settings)) ++repeats;
  for (const Order& request : at.seen.orders.of(OrderKind::request)) {
    if (precedes_reboot(request, intent, at.now)) requests.finish({request.id});
  }
}

bool precedes_reboot(const Order& request, const Stamp& intent, const Stamp& now) {
  if (!request.action.empty() || !request.fault.empty()) return false;
  // The second test is for a request that could not learn the count of soft reboots.
  return request.at.is_across_a_reboot(now) ||
         (intent.same_boot(now) && request.at.boot <= intent.boot);
}

}  // namespace nodelock::reboot
