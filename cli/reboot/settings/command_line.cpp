#include "cli/reboot/settings/command_line.h"

#include <array>
#include <filesystem>

#include "cli/rollout/flags/slot_flags.h"
#include "cli/rollout/report/targets.h"
#include "protocol/base/limits.h"
#include "protocol/client/client.h"
#include "protocol/os/system.h"
#include "protocol/program/options.h"

namespace nodelock::reboot {
namespace {

using rollout::Days;
using rollout::parse_days;
using rollout::parse_time_of_day;

constexpr const char* footer = R"(Commands:
  (none)       Run as a service; with --once, make one pass
  check        Try the set-up, and say what would go wrong
  status       Say how this node stands, and why it has not rebooted
  request      Ask for a reboot, or for an action
  wait         Wait until every needed reboot is done
  cancel       Take the request back, or give up on a reboot that never came
  pause        Allow no reboot for a duration
  unpause      End the pause
  resume       Clear a failure, and end a halt
  maintenance  Take a node out of service for a duration, or --end that
  excuse       Let the other nodes go on without one node, for a duration
  history      List the last attempts, or the orders
  metrics      Print metrics for Prometheus
  window       Say whether a window is open, and when the next ones open
  forget       Remove the row of a node that has left the fleet for good

With --all, --in GROUP or --node NAME, a command is about those nodes of the fleet.
Settings, such as --window and --group, belong in /etc/nodelock/reboot.conf.

Examples:
  nodelock-reboot check
  nodelock-reboot request --in web --now --reason CVE-2026-1 --wait 2h
  nodelock-reboot request --all --action restart-nginx --wait 30m
  nodelock-reboot pause 2h --all --reason 'bad kernel'
  nodelock-reboot status --all

Exit codes:
   0 rebooting, finished, or not needed   78 bad config file    81 the lock is halted
  75 needed but deferred                  80 a hook, check or command failed
Otherwise as nodelock. See nodelock-reboot(8).)";

struct Foreign {
  std::string_view flags;
  std::string_view replacement;
};

constexpr std::array<Foreign, 7> kured_only{{
    {"drain-grace-period drain-timeout drain-delay drain-pod-selector skip-wait-for-delete-timeout "
     "force-reboot annotate-nodes prefer-no-schedule-taint pre-reboot-node-labels "
     "post-reboot-node-labels",
     "call kubectl from hooks in --hooks-dir"},
    {"prometheus-url alert-filter-regexp alert-filter-match-only alert-firing-only "
     "blocking-pod-selector",
     "use --blocker with a command"},
    {"notify-url slack-hook-url slack-username slack-channel message-template-drain "
     "message-template-reboot message-template-uncordon",
     "send notices from hooks in --hooks-dir"},
    {"ds-name ds-namespace lock-annotation",
     "name the lock with --lock, and share it with --fleet and --group"},
    {"node-id", "name the node with nodelock-fleetd --node"},
    {"reboot-method reboot-signal", "use --reboot-command"},
    {"metrics-host metrics-port log-format",
     "use 'nodelock-reboot metrics' and 'nodelock-reboot status --json'"},
}};

void refuse_kured_only(Options& options) {
  for (const Foreign& foreign : kured_only) {
    const std::string why = format(
        "only kured on Kubernetes has this; {} (see nodelock-kubernetes(7))", foreign.replacement);
    for (const auto name : split(foreign.flags, " ")) options.refused(format("--{}", name), why);
  }
}

Options::Setter filled(std::string& target) {
  return [&target](const std::string& text) {
    if (trim(text).empty()) throw Failure(Code::invalid, "the value is empty");
    target = text;
  };
}

/// A repeatable shell command.
Options::Setter commands(std::vector<std::string>& target) {
  return [&target](const std::string& text) {
    std::string command;
    filled(command)(text);
    target.push_back(std::move(command));
  };
}

Options::Setter socket_path(std::string& target) {
  return [&target](const std::string& path) {
    socket_address(path);
    target = path;
  };
}

/// A repeatable name of a group or a node. Commas separate several.
Options::Setter add_names(std::vector<std::string>& target) {
  return [&target](const std::string& text) {
    if (split(text, ", \t").empty()) throw Failure(Code::invalid, "the value is empty");
    for (const std::string_view name : split(text, ", \t")) {
      validate(Status{.name = std::string(name)});
      if (!has(target, name)) target.emplace_back(name);
    }
  };
}

/// Adds one name as it is, since --group and a node's name may have any character.
Options::Setter add_name(std::vector<std::string>& target) {
  return [&target](const std::string& name) {
    validate(Status{.name = name});
    if (!has(target, name)) target.push_back(name);
  };
}

struct KuredWindow {
  std::optional<Days> days;
  std::optional<Seconds> start;
  std::optional<Seconds> end;

  void add_to(Calendar& calendar, const Options& options) const {
    if (!days && !start && !end) return;
    if (start.value_or(0s) == end.value_or(24h - 1s)) {
      throw options.refusal({"end-time", "start-time"},
                            "start-time and end-time are equal, so the window would last one "
                            "second; for the whole day, leave both out");
    }
    calendar.add_kured_window(days.value_or(Days().set()), start.value_or(0s),
                              end.value_or(24h - 1s));
  }
};

struct FleetFlags {
  bool fleet = false;
  Group own{"default"};
  std::vector<Group> further;

  /// Returns CommandLine::fleet_fault.
  std::string fault(const Options& options) const {
    if (options.was_given("fleet")) return "";
    for (const char* key : {"group", "limit", "after", "last-if"}) {
      if (options.was_given(key)) {
        return format(
            "{} is set but fleet is not, so no reboot starts unless the coordinator "
            "gets --fleet; add 'fleet = true', or 'fleet = false'",
            key);
      }
    }
    return "";
  }

  void add_to(Settings& settings, const Options& options) const {
    if (!fault(options).empty()) return;
    if (!fleet && (own.slots != 1 || own.is_share)) {
      throw options.refusal({"concurrency"}, "--concurrency counts nodes, so it needs --fleet");
    }
    if (!fleet && !further.empty())
      throw options.refusal({"limit"}, "--limit counts nodes, so it needs --fleet");
    if (!fleet) return;
    settings.groups = {own};
    try {
      for (const Group& group : further) rollout::add_group(settings.groups, group);
      for (const Group& group : settings.groups)
        validate(Status{.name = settings.lock_of(group.name)});
    } catch (const Failure& failure) {
      throw options.refusal({"limit", "group", "lock"}, failure.what());
    }
  }
};

void declare_when(Options& options, Settings& s, KuredWindow& kured) {
  options.duration("--period", s.period, "How often the service checks (5m)", 1ms);
  options.value(
      "--reboot-sentinel", "FILE",
      "A reboot is needed while this exists (auto: the signs of each distribution)",
      [&](const std::string& text) { s.sentinel = lower(text) == "auto" ? "auto" : text; });
  options.text("--reboot-sentinel-command", "CMD", s.sentinel_command,
               "Instead: exit 0 means needed, 1 not");
  options.duration("--max-uptime", s.max_uptime, "A reboot is also needed after this long", 1ms);
  options.number("--max-repeats", s.max_repeats,
                 "Fail after this many reboots that did not clear the need (3)", 1);
  rollout::declare_calendar(options, s);
  options.repeated(
      "--reboot-days", "DAYS", "kured's window: its days",
      [&](const std::string& text) { kured.days = kured.days.value_or(Days()) | parse_days(text); },
      Options::EmptyList::refused);
  options.value("--start-time", "TIME", "kured's window: its start",
                [&](const std::string& text) { kured.start = parse_time_of_day(text); });
  options.value("--end-time", "TIME", "kured's window: its last second",
                [&](const std::string& text) { kured.end = parse_time_of_day(text); });
  options.duration("--jitter", s.jitter,
                   "Start at this node's own offset into the window, up to this much (0)");
  options.duration("--min-interval", s.min_interval, "The least time between reboots (1h)");
  options.repeated("--blocker", "CMD", "No reboot while this fails", commands(s.blockers));
}

void declare_lock(Options& options, Settings& s, FleetFlags& flags) {
  const auto lock_name = [](std::string& target) {
    return [&target](const std::string& name) {
      validate(Status{.name = name});
      target = name;
    };
  };
  options.value("--socket", "PATH", "The agent's socket", socket_path(s.socket));
  options.duration("--agent-timeout", s.agent_timeout,
                   "How long to wait for a silent or absent agent (5s)", 1ms);
  options.value("--lock", "NAME", "The lock to take (reboot)", lock_name(s.lock));
  rollout::declare_slot_terms(options, s);
  options.duration("--lock-wait", s.lock_wait, "How long to queue for the lock (15m)");
  options.flag("--fleet", flags.fleet,
               "Take turns with the other nodes; 'nodelock-fleet join' sets this");
  options.value("--group", "NAME", "The nodes that take turns (default)",
                lock_name(flags.own.name));
  options.value("--concurrency", "N",
                "How many of them may be down at once, or a share such as 25% (1)",
                [&](const std::string& text) { rollout::set_limit(flags.own, text); });
  options.repeated("--limit", "GROUP:N", "Also take one of the N slots of this further group",
                   [&](const std::string& text) { rollout::add_groups(flags.further, text); });
  options.repeated("--after", "GROUP", "Wait until the nodes of this group are through",
                   add_names(s.after));
  options.value("--last-if", "CMD", "While this succeeds, go after all other nodes of the groups",
                filled(s.last_if));
  options.flag("--accept-requests", s.accept_requests, "Obey requests that other nodes give");
  options.duration("--slot-release-delay", s.slot_release_delay,
                   "Keep only the slots this long after a good reboot (0)");
}

void declare_steps(Options& options, Settings& s) {
  options.value("--state-dir", "DIR", "Where to keep state (/var/lib/nodelock-reboot)",
                filled(s.state_dir));
  options.value("--hooks-dir", "DIR", "The folder that has the folders of hooks (/etc/nodelock)",
                filled(s.hooks_dir));
  options.duration("--hook-timeout", s.hook_timeout, "The longest that a hook may run (15m)", 1ms);
  options.duration("--command-timeout", s.command_timeout, "The longest that a CMD may run (1m)",
                   1ms);
  options.duration("--reboot-delay", s.reboot_delay,
                   "A pause between the hooks and the reboot (0)");
  options.value("--reboot-command", "CMD", "How to reboot (systemctl reboot)",
                filled(s.reboot_command));
  options.repeated("--health-check", "CMD",
                   "The node is healthy while this passes (no service of systemd has failed)",
                   [&](const std::string& text) { s.health_checks.push_back(text); });
  options.duration("--health-wait", s.health_wait,
                   "How long the health checks may fail after a boot (5m; with --once, 10s)");
  options.duration("--soak", s.soak, "Keep the slots, and go on checking, for this long (0)");
}

void check_usage(const CommandLine& line) {
  const auto require = [](bool condition, const char* complaint) {
    if (!condition) throw Failure(Code::invalid, complaint);
  };
  const std::string& command = line.command;
  require(command != "pause" || !line.operand.empty(), "pause takes a duration");
  require(command != "forget" || !line.operand.empty(), "forget takes the name of a node");
  require((command == "excuse") != line.second_operand.empty(),
          "only excuse takes two arguments: a node and a duration");
  require(command != "maintenance" || line.operand.empty() == line.end,
          "maintenance takes a duration, or --end");
  require(command != "maintenance" || (!line.scope.all && line.scope.groups.empty()),
          "maintenance takes --node, and not --all or --in");
  require(line.operand.empty() || is_among(command, "pause forget excuse maintenance"),
          "only pause, maintenance, excuse and forget take an argument");
  require(!line.scope.all || (line.scope.groups.empty() && line.scope.nodes.empty()),
          "give --all, or else --in and --node, not both");
  require(!line.scope.is_given() || (!command.empty() && command != "window" && !line.dry_run),
          "--all, --in and --node go with a command such as status, request or pause");
  const auto with = [&](bool is_given, const char* flag, const char* commands) {
    if (is_given && !is_among(command, commands))
      throw Failure(Code::invalid, format("{} goes only with: {}", flag, commands));
  };
  with(!line.scope.nodes.empty(), "--node",
       "status request cancel wait pause unpause resume history maintenance");
  with(line.end, "--end", "maintenance");
  with(!line.action.empty(), "--action", "request cancel");
  with(line.wait.has_value(), "--wait", "request wait maintenance");
  with(line.older_than.has_value(), "--older-than", "request");
  with(line.partial, "--partial", "request");
  with(line.since.has_value(), "--since", "history");
  with(line.expect.has_value(), "--expect", "check");
  require(!line.expect || line.scope.all, "--expect goes with --all");
  require(command != "check" || line.scope.groups.empty(), "check takes --all, and not --in");
  with(line.orders, "--orders", "history");
  require(!line.partial || line.scope.is_given(), "--partial goes with --all, --in or --node");
  require(!line.now || command == "request", "--now goes with request");
  with(!line.reason.empty(), "--reason", "request pause maintenance excuse");
  require(!line.at || command == "window", "--at goes with window");
  require(!line.json || !command.empty() || line.dry_run,
          "--json goes with a command, or with --dry-run");
  require(!line.dry_run || command.empty() || command == "status",
          "--dry-run goes with no command");
  validate(Acquire{.name = "any", .owner = "any", .reason = line.reason});
}

}  // namespace

CommandLine::CommandLine(std::vector<std::string> words, const std::optional<std::string>& text)
    : arguments(std::move(words)) {
  settings.socket = environment("NODELOCK_SOCKET").value_or(system_socket);
  settings.fleet_socket = fleet_socket;
  settings.agent_timeout = default_agent_timeout;
  Options options("nodelock-reboot",
                  "Reboots this node only when it is safe, and proves that it came back.", footer);
  KuredWindow kured;
  FleetFlags fleet;
  declare_when(options, settings, kured);
  declare_lock(options, settings, fleet);
  declare_steps(options, settings);
  refuse_kured_only(options);
  options.end_config_keys();
  options.show_first(
      "--all --in --node --now --wait --reason --json --window --time-zone --health-check --group "
      "--concurrency");
  options.text("COMMAND", "", command, "See below");
  options.text("ARGUMENT", "", operand, "A duration; for excuse and forget, the node");
  options.text("DURATION", "", second_operand, "For excuse: how long");
  options.flag("--all", scope.all, "The command is about the whole fleet");
  options.repeated("--in", "GROUP", "The command is about this group of the fleet",
                   add_name(scope.groups));
  options.repeated("--node", "NAME", "The command is about this node of the fleet",
                   add_name(scope.nodes));
  options.flag("--once", once, "Make one pass, and exit");
  options.flag("--dry-run", dry_run, "Say what one pass would do, and change nothing");
  options.flag("--json", json, "Print the result or the error as JSON");
  options.text("--reason", "TEXT", reason, "For an order: why");
  options.flag("--now", now, "For request: skip the window, the jitter and the interval");
  options.value("--action", "NAME", "For request and cancel: actions/NAME in place of a reboot",
                [&](const std::string& name) {
                  if (!rollout::is_action_name(name)) {
                    throw Failure(Code::invalid,
                                  format("'{}' is not the name of a file in the folder of actions; "
                                         "it may have 64 letters, digits and _-.+@",
                                         name));
                  }
                  action = name;
                });
  options.duration("--older-than", older_than,
                   "For request: leave out nodes that booted less than this ago");
  options.flag("--end", end, "For maintenance: put the node back into service");
  options.flag("--partial", partial, "For request: leave out the nodes that cannot obey");
  options.duration("--wait", wait,
                   "For request, maintenance and wait: stay until the end, for at most this long");
  options.duration("--since", since, "For history: list this period, and not the last 100");
  options.flag("--orders", orders, "For history: list the orders and the halts");
  options.number("--expect", expect, "For check --all: how many nodes the fleet must have", 0);
  options.value("--at", "RFC3339", "For window: instead of now",
                [&](const std::string& given) { at = rollout::parse_rfc3339(given); });
  options.number("--next", next, "For window: how many openings to print (1)", 0, 1000);
  options.parse(arguments);
  check_usage(*this);
  if (is_among(command, "pause maintenance excuse") && !end)
    length = Options::duration_from(command == "excuse" ? second_operand : operand, 1ms);

  const std::string usual = "/etc/nodelock/reboot.conf";
  config_path = options.config_path(usual);
  config_required = options.config_path("") == config_path;
  try {
    config_text = text ? *text : options.config_text(usual);
    options.apply_config(config_path, config_text);
    kured.add_to(settings.calendar, options);
    fleet.add_to(settings, options);
    fleet_fault = fleet.fault(options);
    zone_fault = rollout::zone_fault(options);
  } catch (const Failure& failure) {
    if (failure.code() != Code::config) throw;
    config_fault = failure.what();
  }
  socket_address(settings.socket);
  settings.command_timeout = std::min(settings.command_timeout, settings.hook_timeout);
  if (std::erase_if(settings.health_checks,
                    [](const std::string& check) { return trim(check).empty(); }) > 0)
    empty_commands.emplace_back("health-check");
  if (options.was_given("reboot-sentinel-command") && trim(settings.sentinel_command).empty()) {
    settings.sentinel_command.clear();
    empty_commands.emplace_back("reboot-sentinel-command");
  }
  hooks_dir_given = options.was_given("hooks-dir");
  flag_warnings = options.warnings();
}

void CommandLine::require_good_config() const {
  if (!config_fault.empty()) throw Failure(Code::config, config_fault);
}

bool CommandLine::has_failed_for_fleet(const State& state) const {
  return !fleet_fault.empty() && state.coordinator && state.coordinator->lacks_fleet;
}

std::string CommandLine::sentinel_folder_fault() const {
  const auto folder = std::filesystem::path(settings.sentinel).parent_path();
  std::error_code error;
  if (!settings.has_sentinel_file() || folder.empty() || is_directory(folder, error) ||
      error == std::errc::permission_denied)
    return "";
  return format(
      "the folder of the sentinel {} does not exist, so nothing can ask for a reboot "
      "there; set reboot-sentinel to the right file, or to auto",
      settings.sentinel);
}

std::vector<std::string> CommandLine::warnings() const {
  std::vector<std::string> found = flag_warnings;
  for (const std::string& fault : {fleet_fault, sentinel_folder_fault()}) {
    if (!fault.empty()) found.push_back(fault);
  }
  return found;
}

}  // namespace nodelock::reboot
