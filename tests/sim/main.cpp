// nodelock-sim: runs seeds, or replays one with a trace.
#include <cstdio>

#include "protocol/base/text.h"
#include "protocol/program/options.h"
#include "tests/sim/simulation.h"

namespace nodelock::sim {
namespace {

int simulate(std::vector<std::string> arguments) {
  std::int64_t first = 1;
  std::int64_t seeds = 1;
  std::int64_t steps = 5000;
  bool trace = false;
  Options options("nodelock-sim", "Checks the agent's promises under simulated faults.", "");
  options.number("--seed", first, "The first seed (1)", 0);
  options.number("--seeds", seeds, "How many seeds to run (1)", 1);
  options.number("--steps", steps, "Steps for each seed (5000)", 1);
  options.flag("--trace", trace, "Print every request, answer and fault");
  options.parse(std::move(arguments));

  std::map<std::string, std::int64_t> tally;
  for (std::int64_t seed = first; seed < first + seeds; ++seed) {
    Plan plan{.seed = static_cast<std::uint64_t>(seed)};
    if (trace) plan.trace = [](const std::string& line) { std::puts(line.c_str()); };
    try {
      Simulation simulation(plan);
      for (std::int64_t step = 0; step < steps; ++step) simulation.step();
      simulation.finish();
      for (const auto& [kind, count] : simulation.tally()) tally[kind] += count;
    } catch (const Violation& violation) {
      std::puts(format("{}\nReplay it: nodelock-sim --seed {} --steps {} --trace", violation.what(),
                       seed, steps)
                    .c_str());
      return 1;
    }
  }
  for (const auto& [kind, count] : tally) std::puts(format("{:>10}  {}", count, kind).c_str());
  std::puts(format("{} steps, no promise broken", seeds * steps).c_str());
  return 0;
}

}  // namespace
}  // namespace nodelock::sim

int main(int argc, char** argv) {
  return nodelock::exit_code_of([&] { return nodelock::sim::simulate({argv + 1, argv + argc}); });
}
