#include "cli/reboot/settings.h"

#include <array>

#include "protocol/base/limits.h"
#include "protocol/program/options.h"

namespace nodelock::reboot {
namespace {

constexpr const char* footer = R"(Commands:
  (none)    Run as a service; with --once, make one pass
  status    Say why this node has not rebooted
  request   Ask for a reboot; 'cancel' takes that back
  pause D   Allow no reboot for the duration D; 'unpause' ends that
  window    Say whether a window is open, and when the next ones open

Examples:
  nodelock-reboot --window 'Mon..Thu 22:00-02:00' --time-zone Europe/Berlin
  nodelock-reboot request --now --reason 'new firmware'
  nodelock-reboot pause 2h --reason 'database migration'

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
     "use 'nodelock metrics' and 'nodelock-reboot status --json'"},
}};

void refuse_kured_only(Options& options, const std::vector<std::string>& arguments) {
  for (const Foreign& foreign : kured_only) {
    const std::string why = format("only kured on Kubernetes has this; {} (see nodelock-reboot(8))",
                                   foreign.replacement);
    for (const auto name : split(foreign.flags, " ")) {
      const std::string flag = format("--{}", name);
      for (const std::string& word : arguments) {  // here too, since some come without a value
        if (word == flag) throw Failure(Code::invalid, format("{}: {}", flag, why));
      }
      options.value(flag, "", "", [why](const std::string&) { throw Failure(Code::invalid, why); });
    }
  }
}

Options::Setter filled(std::string& target) {
  return [&target](const std::string& text) {
    if (trim(text).empty()) throw Failure(Code::invalid, "the value is empty");
    target = text;
  };
}

struct KuredWindow {
  std::optional<Days> days;
  std::optional<Seconds> start;
  std::optional<Seconds> end;
};

void declare_when(Options& options, Settings& s, KuredWindow& kured) {
  options.duration("--period", s.period, "How often the service checks (5m)", 1ms);
  options.text("--reboot-sentinel", "FILE", s.sentinel,
               "A reboot is needed while this exists (/run/reboot-required)");
  options.text("--reboot-sentinel-command", "CMD", s.sentinel_command,
               "Instead: exit 0 means needed, 1 not");
  options.repeated("--window", "TEXT", "Reboot only then, as in 'Mon..Thu 22:00-02:00'",
                   [&](const std::string& text) { s.calendar.add_window(text); });
  options.repeated("--reboot-days", "DAYS", "kured's window: its days",
                   [&](const std::string& text) {
                     kured.days = kured.days.value_or(Days()) | parse_days(text);
                   });
  options.value("--start-time", "TIME", "kured's window: its start",
                [&](const std::string& text) { kured.start = parse_time_of_day(text); });
  options.value("--end-time", "TIME", "kured's window: its last second",
                [&](const std::string& text) { kured.end = parse_time_of_day(text); });
  options.value("--time-zone", "ZONE", "The zone of windows and freezes (UTC)",
                [&](const std::string& name) { s.calendar.set_zone(name); });
  options.repeated("--freeze", "DATES", "No reboot on these days, as in 2026-12-20..2027-01-03",
                   [&](const std::string& text) { s.calendar.add_freeze(text); });
  options.duration("--min-interval", s.min_interval, "The least time between reboots (1h)");
  options.repeated("--blocker", "CMD", "No reboot while this fails",
                   [&](const std::string& text) { filled(s.blockers.emplace_back())(text); });
}

void declare_lock(Options& options, Settings& s) {
  const auto lock_name = [](std::string& target) {
    return [&target](const std::string& name) {
      validate(Status{.name = name});
      target = name;
    };
  };
  options.value("--socket", "PATH", "The agent's socket", filled(s.socket));
  options.duration("--agent-timeout", s.agent_timeout,
                   "How long to bear a silent or absent agent (5s)", 1ms);
  options.value("--lock", "NAME", "The lock to take (reboot)", lock_name(s.lock));
  options.value("--lock-ttl", "DURATION", "How long the node has to come back (1h)",
                [&](const std::string& text) {
                  s.lock_ttl = parse_duration(text);
                  if (s.lock_ttl > 0ms) return;
                  throw Failure(
                      Code::invalid,
                      "every hold has a deadline, so 0 is refused; to stop further reboots when "
                      "a node does not come back, use --on-expiry halt");
                });
  options.duration("--lock-wait", s.lock_wait, "How long to queue for the lock (15m)");
  options.duration("--lock-release-delay", s.release_delay,
                   "Keep the lock this long after a good reboot (0)");
  options.choice("--on-expiry", s.on_expiry,
                 "If the node does not come back healthy: free the lock, or halt it");
  options.flag("--fleet", s.fleet, "Also take a slot of the group's lock in the fleet");
  options.value("--fleet-socket", "PATH", "The fleet agent's socket", filled(s.fleet_socket));
  options.value("--group", "NAME", "The nodes that take turns (default)", lock_name(s.group));
  options.number("--concurrency", s.concurrency, "How many of them may reboot at once (1)", 1,
                 limits::slots);
}

void declare_steps(Options& options, Settings& s) {
  options.value("--state-dir", "DIR", "Where to keep state (/var/lib/nodelock-reboot)",
                filled(s.state_dir));
  options.value("--hooks-dir", "DIR",
                "Holds pre-reboot.d, post-reboot.d and abort.d (/etc/nodelock)",
                filled(s.hooks_dir));
  options.duration("--hook-timeout", s.hook_timeout, "The longest that anything may run (15m)",
                   1ms);
  options.duration("--command-timeout", s.command_timeout, "The longest that a CMD may run (1m)",
                   1ms);
  options.duration("--reboot-delay", s.reboot_delay,
                   "A pause between the hooks and the reboot (0)");
  options.value("--reboot-command", "CMD", "How to reboot (systemctl reboot)",
                filled(s.reboot_command));
  options.text("--health-check", "CMD", s.health_check,
               "After the reboot: must pass before the lock is released");
  options.duration("--health-wait", s.health_wait,
                   "How long one pass retries the health check (10s)");
}

}  // namespace

Settings::Settings(std::vector<std::string> arguments) {
  Options options("nodelock-reboot",
                  "Reboots this node only when it is safe, and proves that it came back.", footer);
  KuredWindow kured;
  std::optional<Millis> length;
  declare_when(options, *this, kured);
  declare_lock(options, *this);
  declare_steps(options, *this);
  refuse_kured_only(options, arguments);
  options.end_config_keys();
  options.text("COMMAND", "", command, "See below");
  options.duration("D", length, "For pause: how long", 1ms);
  options.flag("--once", once, "Make one pass, and exit");
  options.flag("--dry-run", dry_run, "Say what one pass would do, and change nothing");
  options.flag("--json", json, "For status: print JSON");
  options.text("--reason", "TEXT", reason, "For request and pause: why");
  options.flag("--now", now, "For request: skip the window and the interval");
  options.value("--at", "RFC3339", "For window: instead of now",
                [&](const std::string& text) { at = parse_rfc3339(text); });
  options.number("--next", next, "For window: how many openings to print (1)", 0, 1000);
  options.parse(std::move(arguments));
  options.read_config("/etc/nodelock/reboot.conf");

  const auto require = [](bool condition, const char* complaint) {
    if (!condition) throw Failure(Code::invalid, complaint);
  };
  require(length.has_value() == (command == "pause"),
          "pause, and no other command, takes a duration");
  require(!now || command == "request", "--now goes with request");
  require(reason.empty() || command == "request" || command == "pause",
          "--reason goes with request or pause");
  require(!at || command == "window", "--at goes with window");
  require(!json || command == "status", "--json goes with status");
  require(!dry_run || command.empty() || command == "status", "--dry-run goes with no command");
  require(fleet || concurrency == 1, "--concurrency counts nodes, so it needs --fleet");
  validate(Acquire{.name = fleet ? fleet_lock() : lock, .owner = "any", .reason = reason});
  socket_address(socket);
  socket_address(fleet_socket);
  pause = length.value_or(0ms);
  command_timeout = std::min(command_timeout, hook_timeout);
  if (kured.days || kured.start || kured.end) {
    calendar.add_kured_window(kured.days.value_or(Days().set()), kured.start.value_or(0s),
                              kured.end.value_or(24h - 1s));
  }
}

}  // namespace nodelock::reboot
