#include "cli/reboot/service/sentinels.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include <cerrno>
#include <span>

#include "protocol/base/duration.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {
namespace {

constexpr std::array<const char*, 2> asking_files{"/run/reboot-required", "/run/reboot-needed"};

struct Tool {
  std::string_view program;
  std::string_view argument;
  int code_if_needed;
};

constexpr std::array<Tool, 2> tools{
    {{"needs-restarting", "-r", 1}, {"zypper", "needs-rebooting", 102}}};

/// Returns when the file was made, if the filesystem records that.
std::optional<WallTime> birth_of(const struct statx& file) {
  if ((file.stx_mask & STATX_BTIME) == 0 || file.stx_btime.tv_sec <= 0) return std::nullopt;
  return WallTime{Seconds{file.stx_btime.tv_sec}};
}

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

Sentinel kernel_newer_than(WallTime booted) {
  glob_t found{};
  glob("{/boot/vmlinu[xz]-*,/boot/Image-*,/lib/modules/*/vmlinuz}", GLOB_BRACE, nullptr, &found);
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) {
    // A package keeps the time of its build as the file's modification time.
    struct statx file{};
    if (statx(AT_FDCWD, path, 0, STATX_CTIME | STATX_BTIME, &file) != 0) continue;
    const WallTime installed = birth_of(file).value_or(WallTime{Seconds{file.stx_ctime.tv_sec}});
    // A time in the future comes from a wrong clock, and no reboot would get past it.
    if (installed > booted && installed <= wall_now())
      return {true, installed, "", format("the kernel {} was installed since the boot", path)};
  }
  return {};
}

}  // namespace

Sentinel sentinel_at(const std::string& path) {
  struct statx file{};
  if (statx(AT_FDCWD, path.c_str(), 0, STATX_MTIME | STATX_BTIME, &file) == 0) {
    // Each package that wants a reboot touches the file again, which leaves its birth time alone.
    const WallTime touched{Seconds{file.stx_mtime.tv_sec}};
    return {true, std::min(birth_of(file).value_or(touched), touched)};
  }
  if (errno == ENOENT || errno == ENOTDIR) return {};
  return {.failure = format("cannot look for the sentinel {}: {}", path, errno_text(errno))};
}

Sentinel signs_in_files(WallTime booted) {
  for (const char* path : asking_files) {
    Sentinel sign = sentinel_at(path);
    if (sign.needed) sign.reason = format("{} exists{}", path, packages_beside(path));
    if (sign.needed || !sign.failure.empty()) return sign;
  }
  return kernel_newer_than(booted);
}

Sentinel signs_from_tools(Runner& runner, Millis timeout, const Stop& stop) {
  for (const Tool& tool : tools) {
    const std::string command = format("{} {}", tool.program, tool.argument);
    const Exit exit =
        runner.shell(format("command -v {} >/dev/null || exit 0; LC_ALL=C exec {} >/dev/null",
                            tool.program, command),
                     timeout, stop);
    if (exit.good()) continue;
    // dnf also exits with 1 when it fails.
    if (exit.code == tool.code_if_needed && exit.output.find("Error") == std::string::npos)
      return {.needed = true, .reason = format("'{}' asks for a reboot", command)};
    return {.failure = format("'{}' {}", command, exit.text)};
  }
  return {};
}

std::string about_sentinel(const Settings& settings) {
  std::string text = settings.sentinel.empty() ? "no file" : "the file " + settings.sentinel;
  if (!settings.sentinel_command.empty()) {
    text = format("the command '{}'", settings.sentinel_command);
  } else if (!settings.has_sentinel_file()) {
    text = format("auto: {}, {}, new kernels", asking_files[0], asking_files[1]);
    for (const Tool& tool : tools) text += format(", {}", tool.program);
  }
  if (const auto most = settings.max_uptime)
    text += format(", and a max-uptime of {}", format_duration(*most));
  return text;
}

}  // namespace nodelock::reboot
