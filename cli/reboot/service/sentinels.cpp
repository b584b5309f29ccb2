#include "cli/reboot/service/sentinels.h"

#include <cerrno>

#include "cli/reboot/inputs/shell_line.h"
#include "cli/reboot/service/files.h"
#include "cli/reboot/service/kernels.h"
#include "cli/reboot/service/packages.h"
#include "protocol/base/duration.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {
namespace {

constexpr std::array<const char*, 2> asking_files{"/run/reboot-required", "/run/reboot-needed"};

/// Debian lists the packages that have asked in a file beside the sentinel.
std::string packages_beside(const std::string& path) {
  constexpr std::size_t most_bytes = 64 << 10;
  const std::string list = read_file(path + ".pkgs", most_bytes).value_or("");
  std::vector<std::string> names;
  for (const std::string_view name : split(list, " \r\n")) {
    if (!has(names, name)) names.emplace_back(name);
  }
  return names.empty() ? "" : format(", for {}", joined(names));
}

/// Returns nullopt if the tool is not installed. It exits 1 for a yes, and also when it fails.
std::optional<Sentinel> ask_tool(const std::string& command, Runner& runner, Millis timeout,
                                 const Stop& stop) {
  constexpr int yes = 100;
  constexpr int absent = 101;
  constexpr const char* script = R"(command -v {0} >/dev/null || exit {3}
      said=$(LC_ALL=C {1} 2>&1) && exit 0
      case "$?:$said" in
        1:*"Reboot is required"*) exit {2} ;;
        *"No such command"* | *"Unknown argument"*) exit {3} ;;
      esac
      printf '%s\n' "$said"; exit 1)";
  const Exit exit =
      runner.shell(format(script, program_of(command), command, yes, absent), timeout, stop);
  if (exit.code == absent) return std::nullopt;
  if (exit.good()) return Sentinel{};
  if (exit.code == yes)
    return Sentinel{.needed = true, .reason = format("'{}' asks for a reboot", command)};
  return Sentinel{.failure = format("'{}' {}", command, exit.code ? "has failed" : exit.text)};
}

Sentinel signs_in_files(WallTime booted) {
  Sentinel kernel = sign_in_kernels(booted);
  for (const char* path : asking_files) {
    Sentinel sign = sentinel_at(on_host(path));
    if (sign.needed) sign.reason = format("{} exists{}", path, packages_beside(on_host(path)));
    sign.kernel = kernel.kernel;
    if (sign.needed || !sign.failure.empty()) return sign;
  }
  return kernel;
}

Sentinel signs_from_tools(Runner& runner, Millis timeout, const Stop& stop, WallTime booted,
                          const Sentinel& last) {
  if (const auto sign = ask_tool("needs-restarting -r", runner, timeout, stop)) return *sign;
  // dnf loads all its repositories for this, so it is asked once for each change of the packages.
  const auto changed = rpm_database_changed();
  if (changed <= booted) return {};
  if (changed == last.asked_dnf_for) return last;
  Sentinel sign = ask_tool("dnf needs-restarting -r", runner, timeout, stop).value_or(Sentinel{});
  if (sign.failure.empty()) sign.asked_dnf_for = changed;
  return sign;
}

}  // namespace

Sentinel sentinel_at(const std::string& path) {
  // Each package that wants a reboot touches the file again, which leaves its birth time alone.
  if (const auto file = facts_of(path)) return {true, std::min(file->born, file->modified)};
  if (errno == ENOENT || errno == ENOTDIR) return {};
  return {.failure = format("cannot look for the sentinel {}: {}", path, errno_text(errno))};
}

Sentinel any_sign(const Needs& needs, const Stamp& now, Runner& runner, Millis timeout,
                  const Stop& stop) {
  const auto time_of = [&](const std::optional<Stamp>& boot) {
    const bool is_known = boot && boot->same_boot(now);
    return wall_now() - (is_known ? boot->age(now) : boot_now().time_since_epoch());
  };
  Sentinel sign = signs_in_files(time_of(needs.cold_boot));
  if (sign.needed || !sign.failure.empty()) return sign;
  return signs_from_tools(runner, timeout, stop, time_of(needs.boot), needs.findings.sentinel());
}

std::string about_sentinel(const Settings& settings) {
  std::string text = settings.sentinel.empty() ? "no file" : "the file " + settings.sentinel;
  if (!settings.sentinel_command.empty()) {
    text = format("the command '{}'", settings.sentinel_command);
  } else if (!settings.has_sentinel_file()) {
    text = format("auto: {}, {}, new kernels, needs-restarting", asking_files[0], asking_files[1]);
  }
  if (const auto most = settings.max_uptime)
    text += format(", and a max-uptime of {}", format_duration(*most));
  return text;
}

}  // namespace nodelock::reboot
