#include "cli/reboot/service/inhibitors.h"

#include <systemd/sd-bus.h>

#include <cstdint>
#include <memory>

#include "protocol/base/text.h"

namespace nodelock::reboot {

std::optional<std::string> shutdown_inhibitor() {
  sd_bus* opened = nullptr;
  if (sd_bus_open_system(&opened) < 0) return std::nullopt;
  const std::unique_ptr<sd_bus, decltype(&sd_bus_close_unref)> bus(opened, sd_bus_close_unref);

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
