// The work of a request does not grow with its lock. It is counted in instructions, by stepping
// through one whole turn of the real backend, so no counter in the agent has to be trusted.
#include <doctest/doctest.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "protocol/base/text.h"
#include "tests/sim/local/simulation.h"

namespace nodelock::sim {
namespace {

/// One lock with as many holders, waiters and past holds as `crowd`.
class CrowdedAgent final : agent::Sink {
 public:
  explicit CrowdedAgent(int crowd)
      : backend_(rules_, {.store = {.path = folder_.path / "db", .synchronous = "0"}}, machine_,
                 [](auto&&...) {}) {
    for (int i = 0; i < crowd; ++i) {
      submit(Acquire{.name = "x", .owner = "past"});
      submit(Release{"x", {.owner = "past"}});
    }
    // Never fewer than a `busy` answer shows.
    const int holders = std::max(crowd, 16);
    for (int i = 0; i < holders + std::min(holders, 4000); ++i) {
      submit(Acquire{
          .name = "x", .owner = format("o{:05}", i), .wait = wait_forever, .slots = holders});
      if (i < 4000) submit(Wait{.name = "x", .token = crowd + 2});
    }
    while (backend_.wake_at() <= machine_.read_clocks().boot) backend_.turn(*this);
  }

  /// `first` is not counted. It has the statements prepared, which happens only once.
  long instructions_for(const Request& first, const Request& request) {
    submit(first);
    backend_.turn(*this);
    const pid_t child = fork();
    if (child == 0) {
      ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
      raise(SIGSTOP);
      submit(request);
      backend_.turn(*this);
      _exit(0);
    }
    long steps = 0;
    for (int status = 0; waitpid(child, &status, 0) == child && WIFSTOPPED(status); ++steps) {
      ptrace(PTRACE_SINGLESTEP, child, nullptr, nullptr);
    }
    // The child has written to the files that the two share, so this process does the same.
    submit(request);
    backend_.turn(*this);
    return steps;
  }

 private:
  void submit(const Request& request) { backend_.submit({++ticket_, {.admin = true}, request}); }
  void answer(core::Ticket, Result&) override {}
  void parked(core::Ticket) override {}
  void publish(const Event&) override {}

  TemporaryFolder folder_;
  Machine machine_;
  core::Rules rules_;
  local::LocalBackend backend_;
  core::Ticket ticket_ = 0;
};

TEST_CASE("a request on a lock with 10,000 holders costs at most twice one with 10" *
          doctest::test_suite("work")) {
  const auto costs = [](int crowd) {
    const std::vector<Request> requests{
        Renew{"x", {.token = crowd + 5}},
        Renew{"x", {.owner = "o00007"}},
        Acquire{.name = "x", .owner = "o00003", .slots = std::max(crowd, 16)},
        Acquire{.name = "x", .owner = "new"},
        Acquire{.name = "x", .owner = "new", .wait = 1h},
        Release{"x", {.token = 999'999}},
        Release{"x", {.owner = "nobody"}},
        Release{"x", {.token = 1}},
        Status{"x", {.token = crowd + 5}},
        Wait{"x"},
        List{.limit = 5},
        GetStats{}};
    std::vector<long> all;
    all.reserve(requests.size() + 1);
    CrowdedAgent agent(crowd);
    for (const Request& request : requests) all.push_back(agent.instructions_for(request, request));
    all.push_back(agent.instructions_for(Release{"x", {.token = crowd + 8}},
                                         Release{"x", {.token = crowd + 9}}));
    return all;
  };
  const std::vector<long> few = costs(10);
  const std::vector<long> many = costs(9'999);
  for (std::size_t i = 0; i < few.size(); ++i) {
    CAPTURE(i);
    CHECK(few[i] > 500);
    CHECK(many[i] <= 2 * few[i]);
  }
}

}  // namespace
}  // namespace nodelock::sim
