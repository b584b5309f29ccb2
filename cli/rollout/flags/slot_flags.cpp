#include "cli/rollout/flags/slot_flags.h"

#include "cli/rollout/flags/time_zone.h"
#include "protocol/base/limits.h"
#include "protocol/os/system.h"

namespace nodelock::rollout {

void add_group(std::vector<Group>& groups, const Group& group) {
  for (const Group& other : groups) {
    if (other.name != group.name) continue;
    if (other == group) return;
    throw Failure(Code::invalid, format("the group {} is given both {} and {} slots", group.name,
                                        other.limit_text(), group.limit_text()));
  }
  groups.push_back(group);
}

void set_limit(Group& group, std::string_view text) {
  text = trim(text);
  group.is_share = text.ends_with('%');
  if (group.is_share) text.remove_suffix(1);
  group.slots =
      Options::number_from(std::string(trim(text)), 1, group.is_share ? 100 : limits::slots);
}

void add_groups(std::vector<Group>& groups, std::string_view text) {
  const auto items = split(text, ",");
  if (items.empty()) throw Failure(Code::invalid, "the value is empty");
  for (const std::string_view item : items) {
    const std::size_t colon = item.rfind(':');
    const std::string name(trim(item.substr(0, colon)));
    if (colon == std::string_view::npos || name.empty() ||
        name.find_first_of(" \t") != std::string::npos) {
      throw Failure(Code::invalid,
                    format("'{}' is not like GROUP:N, such as rack1:2 or rack1:50%", item));
    }
    validate(Status{.name = name});
    Group group{name};
    set_limit(group, item.substr(colon + 1));
    add_group(groups, group);
  }
}

void declare_calendar(Options& options, SlotSettings& settings) {
  options.repeated(
      "--window", "TEXT", "Reboot only then, as in 'Mon..Thu 22:00-02:00'",
      [&](const std::string& text) { settings.calendar.add_window(text); },
      Options::EmptyList::refused);
  options.value("--time-zone", "ZONE", "The zone of windows and freezes, or Local",
                [&](const std::string& name) {
                  settings.calendar.set_zone(load_zone(name));
                  settings.zone_name = name;
                });
  options.repeated("--freeze", "DATES", "No reboot on these days, as in 2026-12-20..2027-01-03",
                   [&](const std::string& text) { settings.calendar.add_freeze(text); });
}

std::string zone_fault(const Options& options) {
  const bool has_times = options.was_given("window") || options.was_given("freeze");
  if (!has_times || options.was_given("time-zone") || host_is_on_utc()) return "";
  return "this host is not on UTC, so a window or a freeze needs a time zone; add 'time-zone = "
         "Local' for the host's own, or 'time-zone = UTC'";
}

void declare_slot_terms(Options& options, SlotSettings& settings) {
  options.value("--lock-ttl", "DURATION", "How long a node has to come back (1h)",
                [&](const std::string& text) {
                  settings.lock_ttl = parse_duration(text);
                  if (settings.lock_ttl > 0ms) return;
                  throw Failure(
                      Code::invalid,
                      "every hold has a deadline, so 0 is refused; to stop further reboots when "
                      "a node does not come back, use --on-expiry halt");
                });
  options.duration("--lock-release-delay", settings.release_delay,
                   "Keep the locks this long after a good reboot (0)");
  options.choice("--on-expiry", settings.on_expiry,
                 "If a node does not come back healthy: free its slots, halt its groups, or keep "
                 "counting it (keep)");
  options.value("--fleet-socket", "PATH", "The fleet agent's socket", [&](const std::string& path) {
    socket_address(path);
    settings.fleet_socket = path;
  });
}

}  // namespace nodelock::rollout
