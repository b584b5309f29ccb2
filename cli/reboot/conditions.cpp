#include "cli/reboot/conditions.h"

#include <sys/stat.h>

#include <cerrno>

#include "cli/reboot/inhibitors.h"
#include "protocol/base/duration.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

bool means_absent(int error) { return error == ENOENT || error == ENOTDIR; }

}  // namespace

Conditions::Conditions(const Settings& settings, const StateDir& folder, const State& state,
                       Runner& runner)
    : settings_(settings), folder_(folder), state_(state), runner_(runner) {
  if (state.findings && state.findings->at.in_this_boot()) findings = *state.findings;
}

void Conditions::ask_sentinel() {
  findings.at = Stamp::now();
  findings.sentinel_failure.clear();
  const auto since = std::exchange(findings.needed_since, std::nullopt);
  if (settings_.sentinel_command.empty()) {
    if (access(settings_.sentinel.c_str(), F_OK) == 0) {
      findings.needed_since = since.value_or(findings.at);
    } else if (!means_absent(errno)) {
      findings.sentinel_failure =
          format("cannot look for the sentinel {}: {}", settings_.sentinel, errno_text(errno));
    }
    return;
  }
  const Exit exit = runner_.shell(settings_.sentinel_command, settings_.command_timeout,
                                  [&] { return runner_.terminating(); });
  if (exit.good()) {
    findings.needed_since = since.value_or(findings.at);
  } else if (exit.code != 1) {
    findings.sentinel_failure = format("the sentinel command {}", exit.text);
  }
}

void Conditions::ask_blockers() {
  findings.blocked.clear();
  for (const std::string& blocker : settings_.blockers) {
    const Exit exit =
        runner_.shell(blocker, settings_.command_timeout, [&] { return runner_.terminating(); });
    if (exit.good()) continue;
    findings.blocked = format("the blocker '{}' {}", blocker, exit.text);
    return;
  }
  findings.blocked = shutdown_inhibitor().value_or("");
}

std::optional<Need> Conditions::need() const {
  if (const auto request = folder_.request()) {
    return Need{request->reason.empty() ? "a reboot was requested" : request->reason,
                request->at.wall, request->now};
  }
  if (!settings_.sentinel_command.empty()) {
    if (!findings.needed_since) return std::nullopt;
    return Need{"the sentinel command asks for a reboot", findings.needed_since->wall};
  }
  struct stat file{};
  WallTime since;
  if (stat(settings_.sentinel.c_str(), &file) == 0) {
    since = WallTime{Seconds{file.st_mtime}};
  } else if (!means_absent(errno) && findings.needed_since) {
    since = findings.needed_since->wall;  // hidden from this user, but the coordinator saw it
  } else {
    return std::nullopt;
  }
  return Need{printable(format("{} exists", settings_.sentinel)), since};
}

Micros Conditions::interval_left() const {
  return state_.last_reboot ? settings_.min_interval - state_.last_reboot->at.age() : 0s;
}

std::optional<std::string> Conditions::objection(const Need& need) const {
  const Calendar& calendar = settings_.calendar;
  const WallTime now = wall_now();
  if (const auto pause = folder_.pause()) {
    return format("reboots are paused for another {}{}{}", format_duration(pause->left()),
                  pause->reason.empty() ? "" : ": ", pause->reason);
  }
  if (const auto thaw = calendar.frozen_until(now))
    return format("a freeze lasts until {}", calendar.show(*thaw));
  if (need.urgent) return std::nullopt;
  if (!calendar.is_open(now)) {
    return format("outside the window, which opens at {}",
                  calendar.show(calendar.next_opening(now).value_or(now)));
  }
  if (const Micros left = interval_left(); left > 0s) {
    return format("the min-interval since the last reboot ends in {}", format_duration(left));
  }
  return std::nullopt;
}

Millis Conditions::time_to_wait(const Need& need) const {
  const WallTime now = wall_now();
  Micros wait = settings_.lock_wait;
  for (const auto end : {need.urgent ? std::nullopt : settings_.calendar.next_change(now),
                         settings_.calendar.next_freeze(now)}) {
    if (end) wait = std::min(wait, *end - now);
  }
  return to_millis(wait);
}

std::optional<WallTime> Conditions::next_chance() const {
  const WallTime now = wall_now();
  const auto in = [&](Micros left) { return left > 0s ? std::optional(now + left) : std::nullopt; };
  const auto pause = folder_.pause();
  std::optional<WallTime> first;
  for (const auto at : {settings_.calendar.next_opening(now), settings_.calendar.frozen_until(now),
                        in(interval_left()), in(pause ? pause->left() : 0s)}) {
    if (at && (!first || *at < *first)) first = at;
  }
  return first;
}

}  // namespace nodelock::reboot
