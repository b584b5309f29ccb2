#include "cli/reboot/service/forecast.h"

#include "cli/reboot/service/coordinator.h"

namespace nodelock::reboot {

Forecast::Forecast(Machine& machine, bool thorough)
    : stored(machine.folder().state()), coordinator_runs(has_coordinator(stored)) {
  using Kind = Action::Kind;
  const Settings& settings = machine.observe(seen);
  if (thorough && !seen.settings_unknown) {
    std::vector<Action> looks{{Kind::ask_sentinel},
                              {Kind::ask_blockers},
                              {Kind::look_at_locks, locks_of(settings, stored)}};
    if (settings.fleet()) looks.push_back({Kind::ask_fleet});
    for (const Action& look : looks) machine.look(look, stored, seen, [] { return false; });
  }

  Driver driver(machine, stored);
  // --dry-run is about the next pass, and --once does not mind how the last attempt went.
  const bool dry_run = machine.config().line().dry_run;
  if (dry_run && !stored.attempt) driver.state().failing = false;
  const bool under_way = stored.attempt && stored.attempt->step < Step::rebooting;
  plan = driver.foresee({.backs_off = coordinator_runs && stored.coordinator->service && !dry_run,
                         .report_only = true,
                         .attending = coordinator_runs && under_way},
                        seen);
}

}  // namespace nodelock::reboot
