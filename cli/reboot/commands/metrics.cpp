#include "cli/common/prometheus.h"
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/fleet.h"
#include "cli/reboot/commands/json.h"
#include "cli/reboot/service/linux_machine.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {

int show_metrics(const CommandLine& line) {
  if (line.json) throw Failure(Code::invalid, "for JSON, use 'nodelock-reboot status --json'");
  LinuxMachine machine(line);
  const Forecast forecast = machine.forecast();
  const Verdict& verdict = forecast.verdict;
  const State& state = forecast.stored;

  const bool is_needed = forecast.plan.need && !forecast.plan.need->work.is_maintenance;
  cli::Prometheus out;
  out.metric("reboot_state", "1 for the state that the node is in.");
  for (const std::string_view name : names_of(verdict.state)) {
    if (!is_among(name, "lost excused"))
      out.sample(name == name_of(verdict.state) ? 1 : 0, {{"state", name}});
  }
  if (verdict.cause) {
    out.metric("reboot_cause", "Why the node is deferred, failed or halted.")
        .sample(1, {{"cause", name_of(*verdict.cause)}});
  }
  out.metric("reboot_coordinator_running", "Whether a coordinator is running.")
      .sample(forecast.running != Running::none ? 1 : 0);
  out.metric("reboot_needed", "Whether a reboot is needed.").sample(is_needed ? 1 : 0);
  out.metric("reboot_failures_total", "Failures that needed a person.")
      .sample(state.attempts.trouble.total);

  const auto timestamp = [&](const char* name, const char* help, WallTime at) {
    out.metric(name, help).sample(at.time_since_epoch() / 1s);
  };
  if (is_needed) {
    timestamp("reboot_needed_since_timestamp_seconds", "When the need for a reboot began.",
              forecast.plan.need->since);
  }
  if (state.needs.last_reboot) {
    timestamp("reboot_last_reboot_timestamp_seconds",
              "When the node came back from its last reboot.", state.needs.last_reboot->at.wall);
  }
  if (state.attempts.trouble.last) {
    timestamp("reboot_last_failure_timestamp_seconds", "When the last failure began.",
              state.attempts.trouble.last->at.wall);
  }
  cli::print(out.text());
  return 0;
}

int show_fleet_metrics(const CommandLine& line) {
  line.require_good_config();
  Board board = board_of(line);
  cli::Prometheus out;
  const auto add_up = [&](int value) {
    out.metric("reboot_fleet_up", "Whether the fleet's store has answered.").sample(value);
  };
  Orders orders;
  Picture picture;
  try {
    orders = board.orders();
    picture = board.picture();
  } catch (const Failure&) {
    add_up(0);
    if (!line.json) cli::print(out.text());
    throw;
  }
  add_up(1);

  const FleetTable table(picture, orders, line.scope, wall_now());
  std::map<std::string, std::map<NodeState, std::int64_t>> groups;
  for (const TableLine& each : table.lines) {
    for (const std::string& group : each.posted.row.groups) {
      if (line.scope.includes("", {group}) && each.standing != rollout::Standing::by_hand)
        ++groups[group][each.state];
    }
  }

  std::string lines;
  out.metric("reboot_fleet_nodes", "The nodes of a group that are in a state.");
  for (auto& [group, counts] : groups) {
    for (const std::string_view state : names_of(NodeState{})) {
      const std::int64_t count = counts[*named<NodeState>(state)];
      out.sample(count, {{"group", group}, {"state", state}});
      lines += Document{{"group", group}, {"state", state}, {"nodes", count}}.line();
    }
  }
  out.metric("reboot_fleet_halted_locks", "The groups' locks that need a person to resume them.")
      .sample(std::ssize(table.halts));
  out.metric("reboot_fleet_pauses", "The pauses that are in force.")
      .sample(std::ssize(pauses_meant(orders, line.scope, table)));
  cli::print(line.json ? lines : out.text());
  return 0;
}

}  // namespace nodelock::reboot
