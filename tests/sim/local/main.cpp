// nodelock-sim
#include "tests/sim/local/simulation.h"

int main(int argc, char** argv) {
  using namespace nodelock::sim;
  return run_seeds(argc, argv, "Checks the agent's promises under simulated faults.",
                   [](const Run& run) {
                     Simulation simulation({.seed = run.seed, .trace = run.trace});
                     for (std::int64_t step = 0; step < run.steps; ++step) simulation.step();
                     simulation.finish();
                     return simulation.tally();
                   });
}
