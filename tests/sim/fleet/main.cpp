// nodelock-sim-fleet
#include "tests/sim/fleet/simulation.h"

int main(int argc, char** argv) {
  using namespace nodelock::sim;
  const Coverage coverage{.steps = 500'000,
                          .kinds = {"on etcd",
                                    "on Kubernetes",
                                    "too many requests",
                                    "a watch ends",
                                    "lost reply",
                                    "late message",
                                    "repeated request",
                                    "compaction",
                                    "waits",
                                    "election",
                                    "frozen agent",
                                    "restart",
                                    "slewed members",
                                    "wrong clock",
                                    "prolonged leases",
                                    "over quota",
                                    "halting release",
                                    "delayed release",
                                    "forced release",
                                    "retry under one owner",
                                    "resume",
                                    "post",
                                    "unpost",
                                    "error storage",
                                    "error halted",
                                    "error conflict",
                                    "a write is found by its id",
                                    "a waiter has lost its place",
                                    "a late grant is decided again"}};
  return run_seeds(
      argc, argv, "Checks the fleet agent's promises under simulated faults.",
      [](const Run& run) { return FleetSimulation(run).run(); }, coverage);
}
