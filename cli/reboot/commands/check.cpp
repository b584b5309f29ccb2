// `check`: tries this node's set-up, and changes nothing.
#include <filesystem>

#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/findings.h"
#include "cli/reboot/inputs/shell_line.h"
#include "cli/reboot/service/files.h"
#include "cli/reboot/service/hooks.h"
#include "cli/reboot/service/linux_machine.h"
#include "protocol/base/duration.h"
#include "protocol/base/phrases.h"
#include "protocol/os/system.h"
#include "protocol/program/config_file.h"

namespace nodelock::reboot {
namespace {

bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Returns whether a hook for new kernels writes /run/reboot-required, as unattended-upgrades'
/// does.
bool has_writer_of_sentinel() {
  return std::ranges::any_of(paths_like("/etc/kernel/postinst.d/*"), [](const std::string& hook) {
    return mentions(read_file(hook).value_or(""), "reboot-required");
  });
}

bool dnf_reboots_by_itself() {
  const std::string text = read_file("/etc/dnf/automatic.conf").value_or("");
  return std::ranges::any_of(read_config_lines(text), [](const ConfigLine& line) {
    return line.key == "reboot" && !line.values.empty() && line.values.front().starts_with("when-");
  });
}

/// Returns whether, within some years, a window opens outside every freeze and outlasts `span`.
bool ever_opens(const rollout::Calendar& calendar, Millis span) {
  const WallTime horizon = wall_now() + 3 * 366 * 24h;
  std::optional<WallTime> at = wall_now();
  while (at && *at < horizon) {
    const auto thaw = calendar.frozen_until(*at);
    const auto change = calendar.next_change(*at);
    if (!thaw && calendar.is_open(*at) && (!change || *change - *at > span)) return true;
    at = thaw ? thaw : change;
  }
  return false;
}

class NodeCheck {
 public:
  NodeCheck(const CommandLine& line, CheckReport& report)
      : line_(line), settings_(line.settings), report_(report), machine_(line) {
    machine_.observe(seen_);
  }

  void run() {
    check_state_folder();
    check_settings();
    check_sentinel();
    check_commands();
    for (const std::string& mistake : mistakes_in_hooks(settings_.hooks_dir, line_.hooks_dir_given))
      report_.error(mistake, "");
    check_host();
    check_agents();
  }

 private:
  Exit shell(const std::string& command) {
    return machine_.runner().shell(command, settings_.command_timeout, [] { return false; });
  }

  void check_state_folder() {
    const StateDir& folder = machine_.folder();
    const char* advice = "mend that, or set another state-dir";
    if (const std::string fault = folder.write_fault(); !fault.empty()) {
      report_.error(fault, advice);
    } else if (!folder.writable()) {
      report_.error(format("this user cannot write the state folder {}", folder.path()),
                    "run this as the coordinator's user, or set another state-dir");
    }
    try {
      state_ = folder.state();
    } catch (const Failure& failure) {
      report_.error(failure.what(), advice);
    }
    if (coordinator_of(state_) == Running::none) {
      report_.warning("no coordinator is running",
                      "start one with 'systemctl enable --now nodelock-reboot'");
    }
  }

  void check_settings() {
    const bool lacks_fleet = line_.has_failed_for_fleet(state_);
    for (const std::string& warning : line_.warnings()) {
      if (warning == line_.sentinel_folder_fault() ||
          (lacks_fleet && warning == line_.fleet_fault)) {
        report_.error(warning, "");
      } else {
        report_.warning(warning, "");
      }
    }
    if (!line_.zone_fault.empty()) report_.error(line_.zone_fault, "");
    for (const std::string& key : line_.empty_commands)
      report_.error(format("the {} is empty", key), "give a command, or remove the setting");
    if (settings_.lock_ttl < shortest_boot) {
      report_.error(
          format("a lock-ttl of {} is too short for a reboot", format_duration(settings_.lock_ttl)),
          "allow for the slowest boot, as with 30m");
    }
    if (!ever_opens(settings_.calendar, settings_.reboot_delay)) {
      report_.error(
          "in the next three years, no window opens outside a freeze and for longer than "
          "the reboot-delay",
          "widen the window, or shorten the freeze or the delay");
    }
    if (settings_.fleet() && settings_.on_expiry == rollout::OnLoss::free) {
      report_.warning("with on-expiry = free, one bad update can take down every node in turn",
                      "remove the setting, unless an autoscaler replaces these nodes");
    }
  }

  void check_sentinel() {
    const std::string& command = settings_.sentinel_command;
    if (settings_.has_sentinel_file() && is_among(settings_.sentinel, debian_sentinels) &&
        !has_writer_of_sentinel()) {
      report_.warning(format("nothing on this host is known to write {}", settings_.sentinel),
                      "set reboot-sentinel = auto");
    }
    if (std::error_code ignored; settings_.has_sentinel_file() && !settings_.sentinel.empty() &&
                                 (!settings_.sentinel.starts_with('/') ||
                                  std::filesystem::is_directory(settings_.sentinel, ignored))) {
      report_.error(
          format("the reboot-sentinel '{}' is not the absolute path of a file", settings_.sentinel),
          "give such a path, or auto");
    }
    const bool turns_the_code_round = mentions(command, "!") || mentions(command, "$?") ||
                                      mentions(command, "&&") || mentions(command, "grep");
    for (const char* tool : {"needs-restarting", "needs-rebooting"}) {
      if (!mentions(command, tool) || turns_the_code_round) continue;
      report_.error(
          format("{} exits 0 when no reboot is needed, which a sentinel command does when one is",
                 tool),
          "remove reboot-sentinel-command, and set reboot-sentinel = auto");
    }
    if (!command.empty() && !can_run("sentinel command", command)) return;
    machine_.look({Effect::Kind::ask_sentinel}, state_, seen_, [] { return false; });
    if (const std::string& failure = seen_.answers.sentinel->failure; !failure.empty())
      report_.error(failure, "a sentinel has to say yes or no, so mend it or choose another");
  }

  /// Looks at the line without running it.
  bool can_run(std::string_view kind, const std::string& command) {
    if (program_of(command).empty()) {
      report_.error(format("the {} '{}' is empty", kind, command), "give a command, or remove it");
      return false;
    }
    if (!shell(format("sh -n -c {} 2>/dev/null", shell_word(command))).good()) {
      report_.error(format("the {} '{}' is not a valid line for sh", kind, command),
                    "mend its quotes or its syntax");
      return false;
    }
    bool has_all = true;
    for (const std::string& program : programs_of(command)) {
      const char* test = program.starts_with('/') ? "test -x" : "command -v";
      if (shell(format("{} {} >/dev/null", test, shell_word(program))).good()) continue;
      has_all = false;
      report_.error(format("the {} '{}' runs {}, which cannot be found", kind, command, program),
                    "install it, or give its whole path");
    }
    return has_all;
  }

  void check_commands() {
    can_run("reboot command", settings_.reboot_command);
    if (!settings_.last_if.empty()) can_run("last-if", settings_.last_if);
    for (const std::string& blocker : settings_.blockers) {
      const Exit exit = can_run("blocker", blocker) ? shell(blocker) : Exit{0};
      if (!exit.code || exit.code == 126 || exit.code == 127)
        report_.error(format("the blocker '{}' {}", blocker, exit.text), "mend what it runs");
    }
    for (const std::string& check : settings_.health_checks) {
      if (const Exit exit = can_run("health check", check) ? shell(check) : Exit{0}; !exit.good()) {
        report_.error(format("the health check '{}' {}", check, exit.text),
                      "mend the check or the node, or it would fail after its reboot");
      }
    }
  }

  void check_host() {
    if (is_in_container() &&
        !mentions(read_file("/proc/self/mountinfo").value_or(""), "/random/boot_id ")) {
      report_.error(
          "this container shows the boot id of its host, so a restart of the container "
          "would not count as a reboot",
          "run the coordinator on the host");
    }
    const char* ask_apt =
        "apt-config shell it Unattended-Upgrade::Automatic-Reboot/b 2>/dev/null | grep -q true";
    if (shell(ask_apt).good()) {
      report_.error("unattended-upgrades is set to reboot by itself, past every lock and window",
                    "set Unattended-Upgrade::Automatic-Reboot to false");
    }
    if (dnf_reboots_by_itself()) {
      report_.error("dnf-automatic is set to reboot by itself, past every lock and window",
                    "set 'reboot = never' in /etc/dnf/automatic.conf");
    }
  }

  void check_agents() {
    if (settings_.fleet()) {
      const Result stats = machine_.connect(true)->call(GetStats{});
      if (!error_of(stats)) report_.add_warnings_of(std::get<Stats>(stats));
    }
    machine_.world().look({Effect::Kind::look_at_locks, locks_of(settings_)}, {}, seen_,
                          [] { return false; });
    for (const auto& [lock, view] : *seen_.answers.locks) {
      if (view.is(Code::halted)) {
        report_.error(view.error->message, "");
      } else if (view.error && !view.is(Code::not_held)) {
        report_.error(
            format("the agent for {} does not answer: {}", lock.name, view.error->message),
            format("start {}", lock.fleet ? "nodelock-fleetd" : "nodelockd"));
      } else if (const auto refusal = refusal_of(settings_, lock, seen_, machine_.now())) {
        report_.error(refusal->text, "change this setting, or the agent's");
      }
    }
  }

  static constexpr Millis shortest_boot = 2min;
  static constexpr std::string_view debian_sentinels =
      "/run/reboot-required /var/run/reboot-required";

  const CommandLine& line_;
  const Settings& settings_;
  CheckReport& report_;
  LinuxMachine machine_;
  Observations seen_;
  State state_;
};

}  // namespace

int check_node(const CommandLine& line) {
  CheckReport report;
  if (line.config_fault.empty()) {
    NodeCheck(line, report).run();
  } else {
    report.error(line.config_fault, "mend the file, and check again");
  }
  return report.print(line.json);
}

}  // namespace nodelock::reboot
