// nodelock-scenarios: prints the trace of each scenario. The tests compare that with traces.txt.
#include <cstdio>

#include "tests/scenarios/scenario.h"

int main() {
  using namespace nodelock::sim;
  for (const auto& scenarios : {about_conditions(), about_attempts(), about_fleets(),
                                about_service(), about_last_moments()}) {
    for (const auto& [rule, play] : scenarios) {
      Theatre theatre;
      Scene node(theatre);
      Scene other(theatre);
      play(node, other);
      std::printf("== %s\n%s\n", rule, theatre.trace.c_str());
    }
  }
}
