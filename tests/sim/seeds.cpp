#include "tests/sim/seeds.h"

#include <cstdio>

#include "protocol/base/text.h"
#include "protocol/program/options.h"

namespace nodelock::sim {

int run_seeds(int argc, char** argv, const std::string& description,
              const std::function<Tally(const Run&)>& simulate, const Coverage& coverage) {
  const auto print = [](const std::string& line) { std::puts(line.c_str()); };
  return exit_code_of([&] {
    Run run;
    std::int64_t first = 1;
    std::int64_t seeds = 1;
    bool trace = false;
    Options options(argv[0], description, "");
    options.number("--seed", first, "The first seed (1)", 0);
    options.number("--seeds", seeds, "How many seeds to run (1)", 1);
    options.number("--steps", run.steps, "Steps for each seed (5000)", 1);
    options.flag("--trace", trace, "Print all that happens");
    options.parse({argv + 1, argv + argc});
    if (trace) run.trace = print;

    Tally tally;
    for (std::int64_t seed = first; seed < first + seeds; ++seed) {
      run.seed = seed;
      try {
        for (const auto& [kind, count] : simulate(run)) tally[kind] += count;
      } catch (const Violation& violation) {
        print(format("{}\nReplay it: {} --seed {} --steps {} --trace", violation.what(), argv[0],
                     seed, run.steps));
        return 1;
      }
    }
    for (const auto& [kind, count] : tally) print(format("{:>10}  {}", count, kind));
    bool is_covered = true;
    for (const std::string& kind : coverage.kinds) {
      if (tally.contains(kind) || seeds * run.steps < coverage.steps) continue;
      print(format("never reached: {}", kind));
      is_covered = false;
    }
    if (!is_covered) return 1;
    print(format("{} steps, no promise broken", seeds * run.steps));
    return 0;
  });
}

}  // namespace nodelock::sim
