#include "cli/reboot/service/host.h"

#include <fcntl.h>
#include <systemd/sd-bus.h>

#include <cstdint>
#include <memory>

#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {

namespace {

/// Returns null if there is no system bus.
auto open_system_bus() {
  sd_bus* bus = nullptr;
  sd_bus_open_system(&bus);
  return std::unique_ptr<sd_bus, decltype(&sd_bus_close_unref)>(bus, sd_bus_close_unref);
}

}  // namespace

std::optional<std::int64_t> soft_reboot_count() {
  constexpr Micros timeout = 2s;
  const auto bus = open_system_bus();
  if (!bus) return std::nullopt;
  sd_bus_set_method_call_timeout(bus.get(), timeout.count());
  std::uint32_t count = 0;
  const int status = sd_bus_get_property_trivial(
      bus.get(), "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
      "org.freedesktop.systemd1.Manager", "SoftRebootsCount", nullptr, SD_BUS_TYPE_UINT32, &count);
  return status < 0 ? std::nullopt : std::optional<std::int64_t>(count);
}

std::optional<std::string> package_manager_at_work() {
  for (const char* path : {"/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock",
                           "/var/lib/rpm/.rpm.lock", "/usr/lib/sysimage/rpm/.rpm.lock"}) {
    // This only asks about the lock. Taking it could make the package manager fail.
    const Fd file(open(path, O_RDONLY | O_CLOEXEC));
    struct flock lock{.l_type = F_RDLCK, .l_whence = SEEK_SET};
    if (!file || fcntl(file.get(), F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) continue;
    const auto holder = lock.l_pid > 0 ? process_info(lock.l_pid) : std::nullopt;
    return format("packages are being changed: {} holds {}",
                  holder ? printable(holder->name) : "a process", path);
  }
  return std::nullopt;
}

std::optional<std::string> shutdown_inhibitor() {
  const auto bus = open_system_bus();
  if (!bus) return std::nullopt;

  sd_bus_error error{};
  const std::unique_ptr<sd_bus_error, decltype(&sd_bus_error_free)> error_owner(&error,
                                                                                sd_bus_error_free);
  sd_bus_message* answer = nullptr;
  const int status =
      sd_bus_call_method(bus.get(), "org.freedesktop.login1", "/org/freedesktop/login1",
                         "org.freedesktop.login1.Manager", "ListInhibitors", &error, &answer, "");
  const std::unique_ptr<sd_bus_message, decltype(&sd_bus_message_unref)> answer_owner(
      answer, sd_bus_message_unref);
  if (status < 0) {
    const std::string_view name = error.name != nullptr ? error.name : "";
    const bool absent = name == SD_BUS_ERROR_SERVICE_UNKNOWN ||
                        name == SD_BUS_ERROR_NAME_HAS_NO_OWNER || name.ends_with(".NoSuchUnit") ||
                        name.ends_with(".UnitMasked") ||
                        name.find(".Spawn.") != std::string_view::npos;
    if (absent) return std::nullopt;
    return format("logind did not list its inhibitors: {}", errno_text(-status));
  }

  const char* what = nullptr;
  const char* who = nullptr;
  const char* why = nullptr;
  const char* mode = nullptr;
  std::uint32_t uid = 0;
  std::uint32_t pid = 0;
  sd_bus_message_enter_container(answer, SD_BUS_TYPE_ARRAY, "(ssssuu)");
  while (sd_bus_message_read(answer, "(ssssuu)", &what, &who, &why, &mode, &uid, &pid) > 0) {
    if (std::string_view(mode).starts_with("block") &&
        std::string_view(what).find("shutdown") != std::string_view::npos) {
      return format("{} (pid {}) inhibits shutdown: {}", who, pid, why);
    }
  }
  return std::nullopt;
}

}  // namespace nodelock::reboot
