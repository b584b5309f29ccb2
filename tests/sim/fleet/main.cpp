// nodelock-sim-fleet
#include "tests/sim/fleet/simulation.h"

int main(int argc, char** argv) {
  using namespace nodelock::sim;
  return run_seeds(argc, argv, "Checks the fleet agent's promises under simulated faults.",
                   [](const Run& run) { return FleetSimulation(run).run(); });
}
