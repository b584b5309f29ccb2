#include "cli/reboot/service/systemd.h"

#include <systemd/sd-bus.h>

#include <memory>

#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

constexpr const char* systemd_name = "org.freedesktop.systemd1";
constexpr const char* manager_path = "/org/freedesktop/systemd1";
constexpr const char* manager_interface = "org.freedesktop.systemd1.Manager";
constexpr const char* unit_interface = "org.freedesktop.systemd1.Unit";

using Bus = std::unique_ptr<sd_bus, decltype(&sd_bus_close_unref)>;
using BusMessage = std::unique_ptr<sd_bus_message, decltype(&sd_bus_message_unref)>;

/// Returns null if there is no system bus.
Bus open_system_bus(Micros timeout) {
  sd_bus* bus = nullptr;
  if (sd_bus_open_system(&bus) >= 0) sd_bus_set_method_call_timeout(bus, timeout.count());
  return {bus, sd_bus_close_unref};
}

/// Returns null on failure.
BusMessage property_of(const Bus& bus, const char* path, const char* interface, const char* name,
                       const char* type) {
  sd_bus_message* answer = nullptr;
  if (bus)
    sd_bus_get_property(bus.get(), systemd_name, path, interface, name, nullptr, &answer, type);
  return {answer, sd_bus_message_unref};
}

/// Returns "" on failure.
std::string text_in(const BusMessage& message) {
  const char* text = "";
  if (message) sd_bus_message_read(message.get(), "s", &text);
  return text;
}

struct ServiceUnit {
  std::string name;
  std::string state;
  std::string detail;
  std::string path;
};

std::optional<std::vector<ServiceUnit>> service_units(const Bus& bus) {
  sd_bus_message* answer = nullptr;
  if (!bus || sd_bus_call_method(bus.get(), systemd_name, manager_path, manager_interface,
                                 "ListUnits", nullptr, &answer, "") < 0)
    return std::nullopt;
  const BusMessage owner(answer, sd_bus_message_unref);
  std::vector<ServiceUnit> units;
  const char* name = nullptr;
  const char* state = nullptr;
  const char* detail = nullptr;
  const char* path = nullptr;
  sd_bus_message_enter_container(answer, SD_BUS_TYPE_ARRAY, "(ssssssouso)");
  while (sd_bus_message_read(answer, "(ssssssouso)", &name, nullptr, nullptr, &state, &detail,
                             nullptr, &path, nullptr, nullptr, nullptr) > 0) {
    if (std::string_view(name).ends_with(".service")) units.push_back({name, state, detail, path});
  }
  return units;
}

/// A unit that cannot be asked about counts.
bool counts_for_health(const Bus& bus, const ServiceUnit& unit) {
  const char* path = unit.path.c_str();
  if (const auto triggers = property_of(bus, path, unit_interface, "TriggeredBy", "as")) {
    sd_bus_message_enter_container(triggers.get(), SD_BUS_TYPE_ARRAY, "s");
    for (std::string trigger; !(trigger = text_in(triggers)).empty();) {
      if (trigger.ends_with(".timer")) return false;
    }
  }
  const auto file_state = property_of(bus, path, unit_interface, "UnitFileState", "s");
  return !file_state || is_among(text_in(file_state), "enabled enabled-runtime generated");
}

Completion unhealthy_because(const std::string& why) { return {.error = Error{Code::failed, why}}; }

}  // namespace

std::optional<std::int64_t> soft_reboot_count() {
  const Bus bus = open_system_bus(2s);
  const auto answer = property_of(bus, manager_path, manager_interface, "SoftRebootsCount", "u");
  std::uint32_t count = 0;
  if (!answer || sd_bus_message_read(answer.get(), "u", &count) <= 0) return std::nullopt;
  return count;
}

Services running_services() {
  const auto units = service_units(open_system_bus(5s));
  Services services{.has_systemd = units.has_value()};
  for (const ServiceUnit& unit : units.value_or(std::vector<ServiceUnit>())) {
    if (is_among(unit.state, "active reloading")) services.running.push_back(unit.name);
  }
  return services;
}

Completion check_services(const Services& before) {
  const Bus bus = open_system_bus(5s);
  const std::string state =
      text_in(property_of(bus, manager_path, manager_interface, "SystemState", "s"));
  const auto units = service_units(bus);
  if (state.empty() || !units)
    return before.has_systemd ? unhealthy_because("systemd does not answer")
                              : Completion{.not_checked = true};
  if (!is_among(state, "running degraded"))
    return unhealthy_because(format("systemd has not finished the boot: its state is {}", state));

  std::vector<std::string> failed;
  for (const ServiceUnit& unit : *units) {
    const bool has_failed = unit.state == "failed" || unit.detail.starts_with("auto-restart");
    if (has_failed && has(before.running, unit.name) && counts_for_health(bus, unit))
      failed.push_back(unit.name);
  }
  if (failed.empty()) return {};
  std::ranges::sort(failed);
  return unhealthy_because(
      format("these services ran before, and have failed: {}", joined(failed)));
}

std::optional<std::string> shutdown_inhibitor() {
  const auto bus = open_system_bus(25s);
  if (!bus) return std::nullopt;

  sd_bus_error error{};
  const std::unique_ptr<sd_bus_error, decltype(&sd_bus_error_free)> error_owner(&error,
                                                                                sd_bus_error_free);
  sd_bus_message* answer = nullptr;
  const int status =
      sd_bus_call_method(bus.get(), "org.freedesktop.login1", "/org/freedesktop/login1",
                         "org.freedesktop.login1.Manager", "ListInhibitors", &error, &answer, "");
  const BusMessage answer_owner(answer, sd_bus_message_unref);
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
