// What a pass would find and do now, learnt without changing anything.
#pragma once

#include "cli/reboot/service/machine.h"

namespace nodelock::reboot {

struct Forecast {
  /// With `thorough`, it also observes what the verdict does not depend on.
  Forecast(Machine& machine, bool thorough);

  const Verdict& verdict() const { return *plan.verdict; }

  State stored;
  bool coordinator_runs;
  Observations seen;
  Plan plan;
};

}  // namespace nodelock::reboot
